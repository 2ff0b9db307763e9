"""A hospital's events, long or wide, as the view `long_events` that sources/long_events.py reads."""

import re

from duckdb import DuckDBPyConnection

from pipelines.concepts import Concept
from pipelines.errors import PaveError, first_few
from pipelines.progress import console
from pipelines.sources.event_names import DIAGNOSIS_SHAPE, Namer, split_unit
from pipelines.sources.staging import Staged
from pipelines.sources.tables import Events, Tables
from pipelines.sources.tables_layout import Layout
from pipelines.sources.tables_unused_columns import wide_variables

BILLING_TABLE = r"(?i)(?<![a-z])(icd|drg|hcpcs|cpt|billing|claims?)(codes?|events)?(?![a-z])"
FEWEST_UNKNOWN_VARIABLES = 3


def stage_events(
    connection: DuckDBPyConnection, source: Tables, layouts: list[Layout], concepts: list[Concept]
) -> None:
    """Also creates `row_times`, which has the rows of a wide table that hold no value too."""
    values, times = [], []
    for number, layout in enumerate(layouts, start=1):
        name, table = "events" if number == 1 else f"events_{number}", layout.table
        assert isinstance(table, Events)
        if layout.is_wide:
            staged = _stage_wide(connection, source, layout, name, concepts)
        else:
            staged = layout.stage(connection, name, filled=["variable"])
        staged.refuse(connection, layout.clock_faults())
        check_stay_ids(connection, staged)
        rows = f"melted_{name}" if layout.is_wide else staged.table
        values.append(
            f"SELECT *, {_is_billing(table, layout)} AS is_billing FROM placed_events('{rows}', {table.delay_hours})"
        )
        times.append(f"FROM placed_events('{staged.table}', 0)")
    connection.execute(f"""
        CREATE TEMP VIEW long_events AS {" UNION ALL ".join(values)};
        CREATE TEMP VIEW row_times AS SELECT patient_key, time FROM ({" UNION ALL ".join(times)})
    """)


def _is_billing(table: Events, layout: Layout) -> str:
    """As SQL. Null leaves it to each row's name."""
    if table.billing is not None:
        return str(table.billing)
    names = f"{layout.path.name} {layout.has.get('variable', '')}"
    if re.search(BILLING_TABLE, names):
        return "true"
    if re.search("(?i)diagnos|procedure", names):
        return f"nullif(regexp_full_match(variable, '{DIAGNOSIS_SHAPE}'), false)"
    return "NULL::BOOLEAN"


def _stage_wide(
    connection: DuckDBPyConnection, source: Tables, layout: Layout, name: str, concepts: list[Concept]
) -> Staged:
    variables, namer = wide_variables(source, layout), Namer(source, concepts)
    # A long table under names that are not known would pass for a wide one with a variable called 'Result'.
    is_sure = getattr(layout.table, "wide", None) or any(
        namer.is_mapped(each) or namer.is_known(split_unit(each)[0]) for each in variables
    )
    if not variables or (not is_sure and len(variables) < FEWEST_UNKNOWN_VARIABLES):
        raise PaveError(
            f"{layout.path} has no column variable or value, only {first_few(layout.samples) or 'times'}. Under "
            '[[source.events]], name them, as in columns = { variable = "Test", value = "Result" }, or set '
            "wide = true if each variable has a column of its own."
        )
    readings = {f"value_{place}": column for place, column in enumerate(variables)}
    units = {f"unit_{ours}": unit for ours, column in readings.items() if (unit := variables[column])}
    staged = layout.stage(connection, name, readings | units, readings)
    kept = "stay_id, time, available_time, variable, value, unit"
    connection.execute(f"CREATE TEMP TABLE melted_{name} AS SELECT {kept} FROM {staged.table} LIMIT 0")
    for ours, column in readings.items():
        short, stated = split_unit(column)
        unit = f"unit_{ours}" if variables[column] else "NULL"
        # An empty cell is no event here, as it is in a long table.
        connection.execute(
            f"""INSERT INTO melted_{name} SELECT stay_id, time, available_time, ?, {ours}, coalesce({unit}, ?)
            FROM {staged.table} WHERE {ours}.number IS NOT NULL OR {ours}.text IS NOT NULL""",
            [column if namer.is_mapped(column) else short, stated],
        )
    return staged


def check_stay_ids(connection: DuckDBPyConnection, staged: Staged) -> None:
    table, origin = staged.table, first_few(staged.paths, 3)
    [(rows, strays, first_respelled)] = connection.sql(f"""
        WITH strays AS (
            SELECT stay_id, count(*) AS rows, min({table}.rowid) + 1 AS data_row
            FROM {table} ANTI JOIN source_stays USING (stay_id) GROUP BY stay_id
        )
        SELECT (SELECT count(*) FROM {table}), coalesce(sum(rows), 0),
            min(data_row) FILTER (as_number(stay_id) IN (SELECT as_number(stay_id) FROM source_stays))
        FROM strays
    """).fetchall()
    if first_respelled:
        raise PaveError(
            f"{staged.place(first_respelled)}: its stay_id differs from one among the stays only in leading "
            "zeros, letter case or a final .0. Ids are text: export them alike in every file."
        )
    if strays and strays == rows:
        raise PaveError(f"{origin}: none of its stay ids is among the stays.")
    if strays:
        console.print(
            f"{origin}: left out {strays:,} of {rows:,} rows, whose stay_id is not among the stays."
        )
