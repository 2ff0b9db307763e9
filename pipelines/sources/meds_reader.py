"""Read a MEDS data set into the staging tables of sql/warehouse/staging.sql."""

from datetime import timedelta
from typing import Any

import pyarrow as pa
from duckdb import DuckDBPyConnection

from pipelines.concepts import Concept
from pipelines.database import run_sql
from pipelines.errors import PaveError
from pipelines.files import read_table
from pipelines.resources import sql_text
from pipelines.sources.columns import Columns
from pipelines.sources.long_events import load_events
from pipelines.sources.meds import EXPORTED_SAMPLES, EXPORTED_STAYS, Meds
from pipelines.sources.staging import stage_files

DATA = Columns(
    {
        "subject_id": "integer",
        "time": "time",
        "code": "text",
        "numeric_value": "number",
        "text_value": "text",
        "unit": "text",
    },
    filled=["subject_id", "code"],
    optional=["numeric_value", "text_value", "unit"],
)
EXPORTED_DATA = Columns(
    {"stay_id": "text", "time": "time", "measured_time": "time", "code": "text", "exact_value": "number"}
)
# Billing codes are written after discharge, whatever time they are given.
HINDSIGHT = ("DIAGNOSIS//ICD", "DRG")
LONG_EVENTS = """
    CREATE TEMP VIEW long_events AS
    SELECT subject_id AS patient_key, coalesce(time, intime) AS time, NULL::TIMESTAMP AS available_time,
        code AS variable, unit, value
    FROM (FROM coded WHERE time IS NOT NULL UNION ALL BY NAME FROM static_facts)
    ANTI JOIN roles USING (code)
"""


def load_meds(connection: DuckDBPyConnection, source: Meds, concepts: list[Concept]) -> None:
    run_sql(connection, "tables/macros.sql")
    if manifest := source.manifest():
        _load_export(connection, source, manifest)
        return
    stage_files(connection, "data", source.shards(), DATA)
    _mark_roles(connection, source)
    run_sql(connection, "tables/meds_stays.sql")
    for task in source.outcomes:
        connection.execute(sql_text("tables/meds_outcomes.sql"), {"task": task})
    # A fact with no time holds at the entry of each stay.
    connection.execute("""
        CREATE TEMP VIEW static_facts AS
        SELECT coded.*, intime FROM coded LEFT JOIN source_stays ON patient_key = coded.subject_id WHERE time IS NULL
    """)
    connection.execute(LONG_EVENTS)
    load_events(connection, source, concepts, str(source.path))


def _mark_roles(connection: DuckDBPyConnection, source: Meds) -> None:
    """Find the codes that mark stays and outcomes. None of them is an input."""
    wanted = source.codes.model_dump() | {f"outcome {task}": codes for task, codes in source.outcomes.items()}
    wanted["billing code"] = HINDSIGHT
    stems = [{"role": role, "stem": stem.lower()} for role, codes in wanted.items() for stem in codes]
    connection.register("stems", pa.Table.from_pylist(stems))
    connection.execute("""
        CREATE TEMP VIEW coded AS
        SELECT *, {number: numeric_value, text: if(numeric_value IS NULL, text_value, NULL)} AS value FROM raw_data;
        CREATE TEMP TABLE roles AS
        SELECT DISTINCT code, role
        FROM (SELECT DISTINCT code FROM raw_data)
        JOIN stems ON lower(code) = stem OR starts_with(lower(code), stem || '//');
        CREATE TEMP TABLE marks AS FROM coded JOIN roles USING (code);
        INSERT INTO quality
        SELECT role, 'not an input', 'dropped', count(*) FROM marks GROUP BY role ORDER BY role
    """)
    found = {role for (role,) in connection.sql("SELECT DISTINCT role FROM roles").fetchall()}
    needed = ["admission", "birth"]
    if source.with_outcomes:
        needed += ["discharge", *(f"outcome {task}" for task in source.outcomes)]
    for role in (role for role in needed if role not in found):
        place = f"[source.codes] {role}" if role in type(source.codes).model_fields else "[source.outcomes]"
        raise PaveError(f"{source.path} has no code {' or '.join(wanted[role])}. Name its own under {place}.")


def _load_export(connection: DuckDBPyConnection, source: Meds, manifest: dict[str, Any]) -> None:
    """Its events are clean already, so they keep their names, units and digits."""
    connection.register("exported_stays", read_table(source.path / EXPORTED_STAYS).to_arrow())
    stage_files(connection, "data", source.shards(), EXPORTED_DATA)
    described = [{"variable": name, **about} for name, about in manifest["cohort"]["variables"].items()]
    connection.register("described", pa.Table.from_pylist(described))
    connection.execute("""
        ALTER TABLE stays ADD COLUMN matched_on VARCHAR;
        ALTER TABLE source_stays ADD COLUMN matched_on VARCHAR;
        INSERT INTO source_stays BY NAME
        SELECT row_number() OVER (ORDER BY stay_id) AS patient_key, * EXCLUDE (outcome, onset)
        FROM exported_stays;

        CREATE TEMP TABLE vitals AS SELECT variable FROM concepts WHERE is_vital;
        DELETE FROM concepts;
        INSERT INTO concepts BY NAME
        SELECT row_number() OVER (ORDER BY variable) AS variable_key, variable IN (FROM vitals) AS is_vital,
            variable, title, unit, normal_low, normal_high
        FROM described;

        CREATE TEMP VIEW measurements AS
        SELECT patient_key, measured_time AS time, raw_data.time AS available_time, variable_key,
            exact_value AS value, false AS is_bound, NULL::cleaning_rule AS dropped_by
        FROM raw_data
        JOIN concepts ON code = variable
        LEFT JOIN source_stays USING (stay_id)
        WHERE measured_time IS NOT NULL
    """)
    for task in manifest["tasks"]:
        connection.execute(
            "INSERT INTO outcomes SELECT stay_id, ?, outcome, onset FROM exported_stays", [task]
        )
    for task, about in source.window_tasks().items():
        connection.register("exported_samples", read_table(source.path / EXPORTED_SAMPLES).to_arrow())
        connection.execute(
            "INSERT INTO targets SELECT stay_id, ?, prediction_time - ?, prediction_time, label FROM exported_samples",
            [task, timedelta(seconds=about.window_seconds)],
        )
