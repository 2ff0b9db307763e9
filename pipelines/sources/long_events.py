"""Long-format events to measurements: each name gets its variable, each unit its conversion, each date its day.

Reads the view `long_events`, in the form that `placed_events` of sql/tables/clocks.sql gives.
"""

import re
from collections import defaultdict
from collections.abc import Collection
from difflib import get_close_matches

import polars as pl
import pyarrow as pa
from duckdb import DuckDBPyConnection

from pipelines.concepts import Concept
from pipelines.database import run_sql
from pipelines.errors import PaveError, first_few, toml
from pipelines.progress import console
from pipelines.resources import sql_text
from pipelines.sources.event_dates import decide_dates
from pipelines.sources.event_names import BILLING, DIAGNOSIS_SHAPE, Namer
from pipelines.sources.event_texts import split_texts
from pipelines.sources.event_variables import Seen, Spelled, Variable, resolve
from pipelines.sources.mapped import MappedSource
from pipelines.sources.units import Conversion, plain_unit
from pipelines.warehouse.variables import add_variables, check_variable_count

OWN_VARIABLES = pa.schema(dict.fromkeys(("variable", "title", "unit"), pa.string()))
USUAL = ("usual_low", "usual_middle", "usual_high")
SPELLINGS = {
    **dict.fromkeys(("written", "written_unit", "name", "variable"), pl.String),
    **dict.fromkeys(("factor", "shift", *USUAL), pl.Float64),
    **dict.fromkeys(("is_stated", "is_declared", "is_boolean", "is_flag", "has_billing_name"), pl.Boolean),
}


def load_events(
    connection: DuckDBPyConnection,
    source: MappedSource,
    concepts: list[Concept],
    origin: str,
    elsewhere: Collection[str] = (),
) -> None:
    """Creates the view `long_measurements`. `elsewhere` are the variables that the source reads otherwise."""
    [(count,)] = connection.sql("SELECT count(DISTINCT variable) FROM long_events").fetchall()
    check_variable_count(count, source.path)
    if not count and not elsewhere:
        raise PaveError(f"The files in {source.path} hold no events.")
    groups = _by_variable(connection, source, concepts, origin)
    _require_matches(source, groups, origin, elsewhere)
    known, left_out = {concept.variable: concept for concept in concepts}, groups.pop("", [])
    variables = [
        v for name, group in groups.items() for v in resolve(name, group, known.get(name), source, origin)
    ]
    _count(connection, left_out, variables)
    own = [
        {"variable": v.name, "title": _title(v), "unit": v.unit}
        for v in variables
        if v.name not in known and v.rows
    ]
    add_variables(connection, pa.Table.from_pylist(own, OWN_VARIABLES))
    connection.register("spellings", _spellings(source, variables).to_arrow())
    decide_dates(connection, source, variables, origin)
    run_sql(connection, "tables/measurements.sql")
    _mention_losses(variables, origin)
    _refuse_other_scales(connection, origin)


def _count(connection: DuckDBPyConnection, left_out: list[Spelled], variables: list[Variable]) -> None:
    rows = [(each.name, "left out in pave.toml", "dropped", each.seen.rows) for each in left_out]
    rows += [
        (variable.name, f"converted from {each.unit or 'no unit'}", "changed", each.seen.numbers)
        for variable in variables
        for each, found in variable.rows
        if found != Conversion()
    ]
    if rows:
        connection.register("own_counts", pl.DataFrame(rows, list("abcn"), orient="row").to_arrow())
        connection.execute(
            "INSERT INTO quality SELECT a, b, c, sum(n) FROM own_counts GROUP BY ALL ORDER BY ALL"
        )


def _by_variable(
    connection: DuckDBPyConnection, source: MappedSource, concepts: list[Concept], origin: str
) -> dict[str, list[Spelled]]:
    namer, units = Namer(source, concepts), {name.casefold(): unit for name, unit in source.units.items()}
    parts, groups = split_texts(connection, namer, origin), defaultdict(list)
    for seen in (Seen(*row) for row in connection.sql(sql_text("tables/seen.sql")).fetchall()):
        name, variable = parts.get(seen.written) or (seen.written, namer.variable(seen.written))
        groups[variable].append(Spelled.of(seen, name, units.get(name.casefold(), units.get(variable))))
    return groups


def _require_matches(
    source: MappedSource, groups: dict[str, list[Spelled]], origin: str, elsewhere: Collection[str]
) -> None:
    """A name in pave.toml that matches no row is a slip, unless its variable is served or it is far from any."""
    if source.learnt:
        return
    names = {each.name.casefold() for group in groups.values() for each in group}
    served = {*groups, *elsewhere} - {""}
    unmatched = [
        ("variables", name, to)
        for name, to in source.variables.items()
        if name.strip().casefold() not in names
    ]
    unmatched += [("units", name, "") for name in source.units if name.casefold() not in names | served]
    for table, name, variable in unmatched:
        near = get_close_matches(name.casefold(), names, n=1, cutoff=0.8)
        words = f"{origin}: no row has the name {toml(name)}, which [source.{table}] lists."
        if (variable and variable.casefold() not in served) or (near and not variable):
            raise PaveError(
                f"{words}{f' Did you mean {near[0]!r}?' if near else ''} Correct or remove that line."
            )
        console.print(words)


def _title(variable: Variable) -> str:
    written = variable.rows[0][0].name
    return (
        f"{written} [{variable.unit}]"
        if variable.name.endswith("]") and not written.endswith("]")
        else written
    )


def _spellings(source: MappedSource, variables: list[Variable]) -> pl.DataFrame:
    usual = source.learnt.usual if source.learnt else {}
    rows = [
        {
            "written": each.seen.written,
            "written_unit": each.seen.unit,
            "name": each.name,
            "variable": variable.name,
            **found._asdict(),
            **dict(zip(USUAL, usual.get(variable.name) or (), strict=False)),
            "is_stated": bool(plain_unit(each.unit) or each.own_factor),
            "is_declared": each.is_declared,
            "is_boolean": variable.is_boolean,
            "is_flag": variable.is_flag,
            "has_billing_name": bool(BILLING.search(each.name)),
        }
        for variable in variables
        for each, found in variable.rows
    ]
    # Rows without numbers have no conversion of their own, and the same name and unit may come from two tables.
    table = pl.DataFrame(rows, SPELLINGS).sort(pl.col("factor") == 1, "variable")
    return table.unique(["written", "written_unit"], keep="first")


def _mention_losses(variables: list[Variable], origin: str) -> None:
    wordy, billed = [], 0
    diagnoses: list[str] = []
    for variable in variables:
        seen = [each.seen for each, _ in variable.rows]
        billed += sum(
            s.rows - s.available_times
            for s in seen
            if (BILLING.search(s.written) if s.is_billing is None else s.is_billing)
        )
        if 2 * sum(s.words for s in seen) > sum(s.rows for s in seen):
            wordy.append(seen[0].written)
        unsure = (s.written for s in seen if s.is_billing is None and not s.available_times and not s.numbers)
        diagnoses += (
            name for name in unsure if re.fullmatch(rf"(?i:dx|diag[a-z]*)\W*{DIAGNOSIS_SHAPE}", name)
        )
    if diagnoses:
        console.print(
            f"{origin}: {first_few(diagnoses, 3)} count as known at their time. If they were coded after discharge, "
            "give their available_time, or set billing = true for their file."
        )
    if wordy:
        console.print(
            f"{origin}: left out the text values of {first_few(wordy, 5)}. To keep a category, make it part of the "
            "variable's name. To keep '120/80', map its name to blood_pressure."
        )
    if billed:
        console.print(
            f"{origin}: left out {billed:,} rows of billing codes, which are written after discharge. "
            "Only those with an available_time are inputs."
        )


def _refuse_other_scales(connection: DuckDBPyConnection, origin: str) -> None:
    for name, variable, unit, is_learnt in connection.sql(sql_text("tables/misfits.sql")).fetchall():
        whose = ", as the model learnt it" * is_learnt
        raise PaveError(
            f"{origin}: most values of {name} do not fit {variable} in {unit or 'its usual scale'}{whose}. Under "
            f'[source.units], state their unit or their factor, as in {toml(name)} = "UNIT" or '
            f'{toml(name)} = {{ "" = FACTOR }}, or map the name to another variable.'
        )
