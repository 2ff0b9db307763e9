"""What a source does not record, so that its absence is never taken for a negative finding."""

from duckdb import DuckDBPyConnection

from pipelines.errors import RefusedError


def mark_not_recorded(connection: DuckDBPyConnection, need: str, reason: str) -> None:
    connection.execute("INSERT INTO not_recorded VALUES (?, ?)", [need, reason])


def not_recorded(connection: DuckDBPyConnection) -> dict[str, str]:
    return dict(connection.sql("FROM not_recorded").fetchall())


def require_recorded(connection: DuckDBPyConnection, task: str, *needs: str) -> None:
    reasons = not_recorded(connection)
    for need in (need for need in needs if need in reasons):
        raise RefusedError(f"{task} cannot be labelled: {reasons[need]}")
