"""Read a MEDS data set into the staging tables of sql/warehouse/staging.sql."""

from datetime import timedelta
from typing import Any

import polars as pl
import pyarrow as pa
from duckdb import DuckDBPyConnection

from pipelines.concepts import Concept
from pipelines.database import run_sql
from pipelines.errors import PaveError, first_few
from pipelines.files import read_table
from pipelines.progress import console
from pipelines.sources.cells import ends_a_reading
from pipelines.sources.columns import Columns
from pipelines.sources.event_names import BILLING, Namer
from pipelines.sources.files import mention_unread
from pipelines.sources.long_events import load_events
from pipelines.sources.meds import EXPORTED_SAMPLES, EXPORTED_STAYS, Meds
from pipelines.sources.meds_mimic import stage_items
from pipelines.sources.recorded import record_outcomes
from pipelines.sources.staging import header_of, stage_table
from pipelines.sources.text_values import text_values
from pipelines.sources.units import is_unit
from pipelines.warehouse.needs import mark_not_recorded

DATA = Columns(
    {
        "subject_id": "integer",
        "time": "moment",
        "available_time": "moment",
        "code": "text",
        "numeric_value": "number",
        "text_value": "text",
        "unit": "text",
    },
    filled=["subject_id", "code"],
    optional=["available_time", "numeric_value", "text_value", "unit"],
    aliases={"available_time": ["available_time", "store_time", "result_time"]},
)
EXPORTED_DATA = Columns(
    {"stay_id": "text", "time": "time", "measured_time": "time", "code": "text", "exact_value": "number"}
)


def load_meds(connection: DuckDBPyConnection, source: Meds, concepts: list[Concept]) -> None:
    run_sql(connection, "tables/macros.sql")
    if manifest := source.manifest():
        _load_export(connection, source, manifest)
        return
    shards, origin = source.shards(), str(source.path)
    mention_unread(source.root, shards)
    if unused := {name for shard in shards for name in header_of(shard, DATA).others.values()}:
        console.print(f"{origin}: passed over the columns {first_few(unused, 30)}.")
    stage_table(connection, "data", shards, DATA)
    _mark_roles(connection, source)
    run_sql(connection, "tables/meds_stays.sql", "tables/dated_ends.sql")
    for task in source.outcomes if source.with_outcomes else ():
        run_sql(connection, "tables/meds_outcomes.sql", task=task)
        record_outcomes(connection, task, timed=True, unlisted_are_free=True, origin=source.path)
    items = stage_items(connection, source) if source.has_mimic_items() else []
    _stage_other_codes(connection, source, Namer(source, concepts))
    load_events(connection, source, concepts, origin, items)
    with_items = " UNION ALL FROM mimic_measurements" * bool(items)
    connection.execute(f"CREATE TEMP VIEW measurements AS FROM long_measurements{with_items}")


def _mark_roles(connection: DuckDBPyConnection, source: Meds) -> None:
    """Find the codes that mark stays and outcomes. None of them is an input."""
    wanted = source.codes.model_dump() | {f"outcome {task}": codes for task, codes in source.outcomes.items()}
    stems = [{"role": role, "stem": stem.lower()} for role, codes in wanted.items() for stem in codes]
    connection.register("stems", pa.Table.from_pylist(stems))
    run_sql(connection, "tables/meds_codes.sql")
    found = connection.sql("SELECT role, code FROM roles").fetchall()

    def lack_of(role: str) -> str | None:
        place = f"[source.codes] {role}" if role in type(source.codes).model_fields else "[source.outcomes]"
        words = f"{source.path} has no code {' or '.join(wanted[role])}. Name its own under {place}."
        return None if role in dict(found) else words

    needed = ["admission", "birth"]
    if source.with_outcomes:
        needed += ["discharge", *(f"outcome {task}" for task in source.outcomes)]
    for words in filter(None, map(lack_of, needed)):
        raise PaveError(words)
    if lack := lack_of("death"):
        mark_not_recorded(connection, "deaths", lack)
    if lack := lack_of("gender"):
        console.print(lack)
    for role, code in {role: code for role, code in sorted(found) if BILLING.search(code)}.items():
        reason = f"{code} is a billing code, whose time is not that of the onset. Name another under [source.outcomes]."
        mark_not_recorded(connection, role, reason)


def _stage_other_codes(connection: DuckDBPyConnection, source: Meds, namer: Namer) -> None:
    codes = connection.sql("FROM codes ANTI JOIN roles USING (code) ANTI JOIN item_codes USING (code)").pl()[
        "code"
    ]
    # A code that stays a variable of its own has its unit in its name, and needs no other.
    ends = (code.rpartition("//")[2] if "//" in code and namer.is_mapped(code) else "" for code in codes)
    units = pl.Series([end if end and is_unit(end) else None for end in ends], dtype=pl.String)
    connection.register("other_codes", pl.DataFrame({"code": codes, "code_unit": units}).to_arrow())
    query = "SELECT text_value FROM coded SEMI JOIN other_codes USING (code) WHERE numeric_value IS NULL"
    texts = text_values(connection, query, source.path)
    texts = texts.filter(ends_a_reading(texts["rest"])).with_columns(
        is_bare=~pl.col("is_bound") & (pl.col("rest") == "")
    )
    connection.register("coded_texts", texts.to_arrow())
    run_sql(connection, "tables/meds_events.sql", has_mimic_items=source.has_mimic_items())


def _load_export(connection: DuckDBPyConnection, source: Meds, manifest: dict[str, Any]) -> None:
    """Its events are clean already, so they keep their names, units and digits."""
    stays = read_table(source.root / EXPORTED_STAYS)
    if "onset_latest" not in stays.columns:
        stays = stays.with_columns(onset_latest=pl.lit(None, pl.Datetime("us")))
    connection.register("exported_stays", stays.to_arrow())
    stage_table(connection, "data", source.shards(), EXPORTED_DATA)
    described = [{"variable": name, **about} for name, about in manifest["cohort"]["variables"].items()]
    connection.register("described", pa.Table.from_pylist(described))
    connection.execute("""
        ALTER TABLE stays ADD COLUMN matched_on VARCHAR;
        ALTER TABLE source_stays ADD COLUMN matched_on VARCHAR;
        INSERT INTO source_stays BY NAME
        SELECT row_number() OVER (ORDER BY stay_id) AS patient_key, * EXCLUDE (outcome, onset, onset_latest)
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
            "INSERT INTO outcomes SELECT stay_id, ?, outcome, onset, onset_latest FROM exported_stays", [task]
        )
    for task, about in source.window_tasks().items():
        connection.register("exported_samples", read_table(source.root / EXPORTED_SAMPLES).to_arrow())
        connection.execute(
            "INSERT INTO targets SELECT stay_id, ?, prediction_time - ?, prediction_time, label FROM exported_samples",
            [task, timedelta(seconds=about.window_seconds)],
        )
