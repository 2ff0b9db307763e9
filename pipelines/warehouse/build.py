"""Build the warehouse: a source fills the staging tables, then one cleaning serves every source."""

from pathlib import Path

import pyarrow as pa
from duckdb import DuckDBPyConnection

from pipelines.concepts import Concept
from pipelines.database import connect, run_sql
from pipelines.errors import PaveError, first_few
from pipelines.progress import console, progress_bar
from pipelines.resources import sql_text
from pipelines.sources.base import Source
from pipelines.warehouse.genders import strange_genders
from pipelines.warehouse.needs import mark_not_recorded
from pipelines.warehouse.variables import add_concepts, check_variable_count

SLICE_ROWS = 1_000_000
# In the MIMIC-III demo, 4 of 136 stays have no heart rate.
UNCHARTED_SHARE, UNCHARTED_STAYS = 0.1, 5


def build_warehouse(source: Source, target: Path, concepts: list[Concept]) -> None:
    """Write a new DuckDB file at `target`. After an error, what is there must not be published."""
    with connect(target, read_only=False) as connection:
        run_sql(connection, "warehouse/tables.sql", "warehouse/staging.sql")
        add_concepts(connection, concepts)

        staging = _temporary_tables(connection)
        source.load(connection, concepts)
        pa.default_memory_pool().release_unused()
        if not connection.sql("FROM source_stays LIMIT 1").fetchall():
            raise PaveError(f"The files in {source.path} hold no ICU stays.")
        check_variable_count(connection.sql("SELECT count(*) FROM concepts").fetchall()[0][0], source.path)

        _clean(connection, _temporary_tables(connection) - staging)
        _note_what_is_lacking(connection, source, concepts)
        # Closing would do this too, but would keep quiet about a full disk.
        connection.execute("CHECKPOINT warehouse")


def _note_what_is_lacking(connection: DuckDBPyConnection, source: Source, concepts: list[Concept]) -> None:
    if not connection.sql("FROM source_code_status LIMIT 1").fetchall():
        mark_not_recorded(connection, "code status", "the source holds no code status.")
    [(stays, uncharted, cut)] = connection.sql(sql_text("warehouse/uncharted.sql")).fetchall()
    if cut >= UNCHARTED_STAYS and cut > UNCHARTED_SHARE * stays and not source.partial_charts:
        reason = (
            f"{source.chart_file().name} has no charts for {uncharted:,} of {stays:,} stays, so it looks cut off. "
            "Fetch it again or, if it is meant to be so, set partial_charts = true under [source]."
        )
        mark_not_recorded(connection, "charts", reason)
        console.print(reason)
    if not source.learnt and (codes := strange_genders(connection)):
        console.print(
            f"{source.path} gives gender as {first_few(codes)}. Matching uses those codes, but models and the report "
            "know only F and M, or female and male."
        )
    read = {name for (name,) in connection.sql("SELECT DISTINCT variable FROM quality").fetchall()}
    if not source.learnt and (
        unmatched := {c.variable for c in concepts if c.origin and c.variable not in read}
    ):
        origin = next(concept.origin for concept in concepts if concept.origin)
        raise PaveError(
            f"{origin}: no row in {source.path} matches {first_few(unmatched)}. Correct or remove it."
        )


def _temporary_tables(connection: DuckDBPyConnection) -> set[str]:
    return {
        name for (name,) in connection.sql("SELECT table_name FROM duckdb_tables WHERE temporary").fetchall()
    }


def _clean(connection: DuckDBPyConnection, sources_own_tables: set[str]) -> None:
    with progress_bar("Cleaning") as advance:
        advance(0, 1)
        run_sql(connection, "warehouse/linking.sql", "warehouse/checked.sql")
        for name in sources_own_tables:  # Merging and sorting reuse their memory.
            connection.execute(f"DROP TABLE {name}")
        run_sql(connection, "warehouse/slices.sql", slice_rows=SLICE_ROWS)
        slices = connection.sql("FROM slices ORDER BY first_stay").fetchall()
        for done, (first, last) in enumerate(slices):
            advance(done, len(slices))
            run_sql(connection, "warehouse/events.sql", first_stay=first, last_stay=last)
        run_sql(connection, "warehouse/stays.sql", "warehouse/code_status.sql", "warehouse/quality.sql")
