"""Which of a table's columns serves what, in each of its files, and a look at the other columns."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import polars as pl
from duckdb import DuckDBPyConnection

from pipelines.errors import PaveError, first_few
from pipelines.sources.cells import NULL_VALUES, Kind
from pipelines.sources.columns import Columns
from pipelines.sources.files import ending
from pipelines.sources.staging import Staged, blocks_of, header_of, stage_table
from pipelines.sources.tables import Events, Stays, Table, Tables
from pipelines.sources.text_layout import Header, MissingColumnError, plain_name

KINDS: dict[str, Kind] = {
    **dict.fromkeys(("intime", "outtime", "death_time", "time", "available_time", "onset"), "moment"),
    **dict.fromkeys(("age", "value"), "reading"),
    "birth_date": "date",
}
MAY_BE_ABSENT = ("value", "intime", "outtime")
SAMPLED_CELLS = 2000


@dataclass(frozen=True)
class Layout:
    table: Table
    columns: Columns
    headers: dict[Path, Header]
    unclaimed: dict[Path, dict[int, str]]
    """In each file, the columns that no table of pave.toml reads or ignores, by their place."""
    is_wide: bool = False

    @property
    def path(self) -> Path:
        return next(iter(self.headers))

    @property
    def has(self) -> dict[str, str]:
        return self.headers[self.path].written

    def as_text(self) -> "Layout":
        return replace(self, columns=self.columns.as_text())

    def stage(
        self,
        connection: DuckDBPyConnection,
        name: str,
        more: Mapping[str, str] | None = None,
        readings: Collection[str] = (),
        filled: Collection[str] = (),
        key: str | None = None,
    ) -> Staged:
        """With `more` columns, each under a name of ours: text, unless it is among the `readings`."""
        more = more or {}
        kinds: dict[str, Kind] = {ours: "reading" if ours in readings else "text" for ours in more}
        columns = replace(
            self.columns,
            kinds={**self.columns.kinds, **kinds},
            aliases={**self.columns.aliases, **{ours: [theirs] for ours, theirs in more.items()}},
            optional=[*self.columns.optional, *more],
            filled=filled,
        )
        with self.table.spelling().in_force():
            return stage_table(connection, name, self.headers, columns, key)

    def clock_faults(self) -> dict[str, str]:
        """For `Staged.refuse`, once the stays have set `has_calendar`."""
        return {
            f"NOT getvariable('has_calendar') AND NOT {column}.is_elapsed": f"its {column} is a date, but the stays "
            "have no dates of entry. Give their intime under [source.stays] columns"
            for column in self.has
            if KINDS.get(column) == "moment"
        }

    @cached_property
    def samples(self) -> dict[str, pl.Series]:
        """The first filled cells of each unclaimed column, whatever bytes they hold."""
        found: dict[str, list[bytes]] = {
            name: [] for names in self.unclaimed.values() for name in names.values()
        }
        for path, names in self.unclaimed.items():
            wanted = {f"#{place}": place for place, name in names.items() if len(found[name]) < SAMPLED_CELLS}
            columns = Columns(
                dict.fromkeys([*self.has, *wanted], "bytes"),
                aliases={**self.columns.aliases, **{ours: [place] for ours, place in wanted.items()}},
            )
            with self.table.spelling().in_force():
                for block, _ in blocks_of(path, columns) if wanted else ():
                    for ours, place in wanted.items():
                        found[names[place]] += block[ours].drop_null()[:SAMPLED_CELLS].to_pylist()
                    if all(len(found[names[place]]) >= SAMPLED_CELLS for place in wanted.values()):
                        break
        texts = {
            name: (cell.decode(errors="replace").strip() for cell in cells) for name, cells in found.items()
        }
        return {
            name: pl.Series(
                [cell for cell in cells if cell.lower() not in ("", r"\n", *NULL_VALUES)], dtype=pl.String
            )
            for name, cells in texts.items()
        }


def layout_of(source: Tables, table: Table) -> Layout:
    if isinstance(table, Stays):
        spare = () if source.with_outcomes else ("outtime", "death_time", "died_in_hospital")
        return _layout(source, table, ("stay_id", "intime", "outtime", "gender"), spare)
    if not isinstance(table, Events):
        return _layout(source, table, ["stay_id"])
    if table.wide is None and _layout(source, table, ("stay_id", "time")).has.keys() & {"variable", "value"}:
        table = table.model_copy(update={"wide": False})
    if table.wide is False:
        return _layout(source, table, ("stay_id", "time", "variable", "value"))
    without = table.model_copy(
        update={"columns": dict.fromkeys(("variable", "value", "unit"), "") | table.columns}
    )
    if any(without.columns[name] for name in ("variable", "value", "unit")):
        raise PaveError(f"{table.heading}: a wide table has no column for variable, value or unit.")
    return replace(_layout(source, without, ("stay_id", "time")), is_wide=True)


def _layout(source: Tables, table: Table, required: Collection[str], spare: Collection[str] = ()) -> Layout:
    """A mapped column is required too, unless it is `spare`."""
    aliases = _aliases(table)
    needed = {*required, *(column for column, name in table.columns.items() if name)} - {*spare}
    needed -= {column for column in MAY_BE_ABSENT if table.columns.get(column) == ""}
    kinds: dict[str, Kind] = {column: KINDS.get(column, "text") for column in table.usual}
    columns = Columns(kinds, optional=table.usual.keys() - needed, aliases=aliases)
    with table.spelling().in_force():
        headers = {path: _header(table, path, columns) for path in source.locate(table)}
    if table.sheet and ".xlsx" not in map(ending, headers):
        raise PaveError(f"{table.heading} names a sheet, but {next(iter(headers))} is no Excel workbook.")
    (first, header), *others = headers.items()
    for path, other in others:
        if differing := header.written.keys() ^ other.written.keys():
            raise PaveError(
                f"{first} and {path} are parts of one table, but only one of them has {first_few(differing)}. "
                f"Export them alike, or name each under {table.heading}."
            )
    users, unclaimed = source.tables_by_file(), {}
    for path, header in headers.items():
        claimed = {
            plain_name(name) for each in users.get(path.resolve(), [table]) for name in _claims(each, table)
        }
        unclaimed[path] = {
            place: name for place, name in header.others.items() if plain_name(name) not in claimed
        }
    return Layout(table, columns, headers, unclaimed)


def _aliases(table: Table) -> dict[str, list[str]]:
    taken = {plain_name(name) for name in (*table.columns.values(), *table.ignore)}
    aliases = {
        column: [n for n in names if plain_name(n) not in taken] for column, names in table.usual.items()
    }
    return aliases | {column: [name] if name else [] for column, name in table.columns.items()}


def _claims(user: Table, table: Table) -> list[str]:
    """The names of the columns that `user` decides on, in a file that `table` reads."""
    names = [*user.ignore, *getattr(user, "extra", ()), *filter(None, user.columns.values())]
    return names + [name for usual in _aliases(user).values() for name in usual if user.name != table.name]


def _header(table: Table, path: Path, columns: Columns) -> Header:
    try:
        return header_of(path, columns)
    except MissingColumnError as error:
        column = error.missing[0]
        if table.columns.get(column):
            raise PaveError(
                f"{path} has no column {table.columns[column]}, which {table.heading} names."
            ) from error
        otherwise = {
            "intime": ', or "" if all times count from entry',
            "outtime": ', or "" to end each stay with its last event',
            "value": ', or "" if a row only says that something happened',
            "variable": ", or set wide = true if each variable has a column",
        }
        raise PaveError(
            f'{error} Give its name under {table.heading}, as in columns.{column} = "its name"'
            f"{otherwise.get(column, '')}."
        ) from error
