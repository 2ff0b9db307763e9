"""From the rows that a source lists for a task to each stay's outcome."""

from pathlib import Path

from duckdb import DuckDBPyConnection

from pipelines.database import run_sql
from pipelines.progress import console
from pipelines.warehouse.needs import mark_not_recorded, not_recorded


def record_outcomes(
    connection: DuckDBPyConnection, task: str, timed: bool, unlisted_are_free: bool, origin: Path
) -> int:
    """Reads the table `listed` (stay_id, outcome, onset_time, day_end), and returns how many stays it has."""
    lacks = not_recorded(connection)
    run_sql(
        connection,
        "tables/outcomes.sql",
        task=task,
        ends_at_exit=timed and "ICU exit" not in lacks,
        unlisted_are_free=unlisted_are_free,
        has_calendar="calendar" not in lacks,
    )
    [(stays, cases, late, dated)] = connection.sql(
        """SELECT (SELECT count(DISTINCT stay_id) FROM listed), count(*) FILTER (outcome),
            count(onset) FILTER (outcome IS NULL), count(onset_latest) FILTER (outcome)
        FROM outcomes WHERE task = ?""",
        params=[task],
    ).fetchall()
    if late:
        console.print(
            f"{origin}: {late:,} onsets of {task} are over 2 h after ICU exit, so those stays are no cases. "
            "To make them cases, for landmark cohorts only, set timed = false for the task."
        )
    if dated and timed:
        console.print(f"{origin}: {dated:,} onsets of {task} have only a date, and are marked as imprecise.")
    if not cases and not connection.sql("FROM listed WHERE NOT outcome LIMIT 1").fetchall():
        mark_not_recorded(
            connection, f"outcome {task}", f"none of its rows in {origin.name} falls within an ICU stay."
        )
    return stays
