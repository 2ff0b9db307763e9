"""Build the warehouse: a source fills the staging tables, then one cleaning serves every source."""

from pathlib import Path

from pipelines.concepts import Concept
from pipelines.database import connect
from pipelines.errors import PaveError
from pipelines.progress import progress_bar
from pipelines.resources import sql_text
from pipelines.sources.base import Source
from pipelines.warehouse.variables import add_concepts, check_variable_count


def build_warehouse(source: Source, target: Path, concepts: list[Concept]) -> None:
    """Write a new DuckDB file at `target`. After an error, what is there must not be published."""
    cleaning = [
        sql_text("warehouse/linking.sql"),
        sql_text("warehouse/checked.sql"),
        sql_text("warehouse/events.sql"),
        sql_text("warehouse/stays.sql"),
        sql_text("warehouse/code_status.sql"),
        sql_text("warehouse/quality.sql"),
    ]
    with connect(target, read_only=False) as connection:
        connection.execute(sql_text("warehouse/tables.sql"))
        connection.execute(sql_text("warehouse/staging.sql"))
        add_concepts(connection, concepts)

        source.load(connection, concepts)
        if not connection.sql("FROM source_stays LIMIT 1").fetchall():
            raise PaveError(f"The files in {source.path} hold no ICU stays.")
        check_variable_count(connection.sql("SELECT count(*) FROM concepts").fetchall()[0][0], source.path)

        with progress_bar("Cleaning") as advance:
            for done, statements in enumerate(cleaning):
                advance(done, len(cleaning))
                connection.execute(statements)
        # Closing would do this too, but would keep quiet about a full disk.
        connection.execute("CHECKPOINT warehouse")
