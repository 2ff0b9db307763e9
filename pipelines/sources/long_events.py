"""Long-format events to measurements: each name gets its variable, and each unit its conversion.

Reads the view `long_events` (patient_key, time, available_time, variable, unit, value), where value is a reading.
"""

from collections import defaultdict
from dataclasses import dataclass

import pyarrow as pa
from duckdb import DuckDBPyConnection

from pipelines.concepts import Concept
from pipelines.database import run_sql
from pipelines.errors import PaveError
from pipelines.progress import console
from pipelines.resources import sql_text
from pipelines.sources.mapped import MappedSource, toml
from pipelines.sources.text_layout import plain_name
from pipelines.sources.units import factor_to, plain_unit
from pipelines.warehouse.variables import add_variables, check_variable_count

SPELLINGS = pa.schema(
    {
        "written": pa.string(),
        "unit": pa.string(),
        "variable": pa.string(),
        "factor": pa.float64(),
        "is_stated": pa.bool_(),
        "is_boolean": pa.bool_(),
    }
)
OWN_VARIABLES = pa.schema(dict.fromkeys(("variable", "title", "unit"), pa.string()))


@dataclass(frozen=True)
class Seen:
    """The rows that share a name and a unit, both as written."""

    written: str
    unit: str
    rows: int
    numbers: int
    words: int


def load_events(
    connection: DuckDBPyConnection, source: MappedSource, concepts: list[Concept], origin: str
) -> None:
    known = {concept.variable: concept for concept in concepts}
    units = {name.casefold(): unit for name, unit in source.units.items()}
    spellings, own_variables, counts, wordy = [], [], [], []
    for variable, group in _by_variable(connection, source, concepts).items():
        if not variable:
            counts += [(seen.written, "left out in pave.toml", "dropped", seen.rows) for seen in group]
            continue
        settings = [units.get(seen.written.casefold(), units.get(variable)) for seen in group]
        stated = [_stated(seen, setting) for seen, setting in zip(group, settings, strict=True)]
        is_boolean = variable not in known and not any(seen.numbers for seen in group)
        if variable in known:
            target = known[variable].unit
        else:
            unscaled = (unit for unit, factor in stated if plain_unit(unit) and factor in (None, 1))
            target = None if is_boolean else min(unscaled, default=None)
            own_variables.append({"variable": variable, "title": group[0].written, "unit": target})
        for seen, (unit, own_factor) in zip(group, stated, strict=True):
            factor = (own_factor or factor_to(variable, target, unit)) if seen.numbers else 1.0
            if factor is None:
                raise PaveError(
                    f"{origin}: the unit {unit!r} of {seen.written} ({seen.rows:,} rows) does not fit {variable}, "
                    f"which is in {target or 'no unit'}. Give its factor under [source.units], as in "
                    f"{toml(seen.written)} = {{ {toml(unit)} = 1 }}, or map the name to another variable."
                )
            if factor != 1:
                counts.append((variable, f"converted from {unit}", "changed", seen.numbers))
            is_stated = bool(plain_unit(unit) or own_factor)
            row = (seen.written, seen.unit, variable, factor, is_stated, is_boolean)
            spellings.append(dict(zip(SPELLINGS.names, row, strict=True)))
        if sum(seen.words for seen in group) * 2 > sum(seen.rows for seen in group):
            wordy.append(group[0].written)

    connection.register("spellings", pa.Table.from_pylist(spellings, SPELLINGS))
    add_variables(connection, pa.Table.from_pylist(own_variables, OWN_VARIABLES))
    if counts:
        connection.register("own_counts", pa.table(list(zip(*counts, strict=True)), names=list("abcn")))
        connection.execute(
            "INSERT INTO quality SELECT a, b, c, sum(n) FROM own_counts GROUP BY ALL ORDER BY ALL"
        )
    run_sql(connection, "tables/measurements.sql")
    if wordy:
        console.print(
            f"{origin}: left out the text values of {', '.join(wordy[:5])}{' and more' * (len(wordy) > 5)}. "
            "To keep a category, make it part of the variable's name."
        )
    _refuse_other_units(connection, origin)


def _refuse_other_units(connection: DuckDBPyConnection, origin: str) -> None:
    for written, variable, unit in connection.sql(sql_text("tables/misfits.sql")).fetchall():
        raise PaveError(
            f"{origin}: most values of {written} do not fit {variable} in {unit or 'its usual scale'}. State their "
            f'unit under [source.units], as in {toml(written)} = "mmol/L", or map the name to another variable.'
        )


def _by_variable(
    connection: DuckDBPyConnection, source: MappedSource, concepts: list[Concept]
) -> dict[str, list[Seen]]:
    [(count,)] = connection.sql("SELECT count(DISTINCT variable) FROM long_events").fetchall()
    check_variable_count(count, source.path)
    if not count:
        raise PaveError(f"The files in {source.path} hold no events.")
    found = connection.sql("""
        SELECT variable, coalesce(unit, ''), count(*), count(value.number),
            count(value.text) FILTER (value.number IS NULL AND truth(value.text) IS NULL)
        FROM long_events GROUP BY ALL ORDER BY ALL
    """).fetchall()
    mapped = {name.strip().casefold(): variable for name, variable in source.variables.items()}
    by_name = {plain_name(c.title): c.variable for c in concepts}
    by_name |= {plain_name(c.variable): c.variable for c in concepts}
    groups = defaultdict(list)
    for seen in (Seen(*row) for row in found):
        # Names keep their punctuation: 'Lymph %' and 'Lymph #' are two variables.
        name = mapped.get(seen.written.casefold(), seen.written).casefold()
        groups[by_name.get(plain_name(name), name)].append(seen)
    return groups


def _stated(seen: Seen, setting: str | dict[str, float] | None) -> tuple[str, float | None]:
    """The unit of these rows, and the user's own factor for it."""
    if isinstance(setting, dict):
        return seen.unit, {plain_unit(unit): factor for unit, factor in setting.items()}.get(
            plain_unit(seen.unit)
        )
    return seen.unit if plain_unit(seen.unit) else setting or "", None
