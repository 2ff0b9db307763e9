"""Copy the wanted part of a source's file into a temporary DuckDB table."""

from pathlib import Path

import pyarrow as pa
from duckdb import DuckDBPyConnection

from pipelines.errors import PaveError
from pipelines.sources.delimited import Columns, read_blocks

ROWS_PER_INSERT = 500_000


def stage_file(
    connection: DuckDBPyConnection, name: str, path: Path, columns: Columns, key: str | None = None
) -> None:
    """Create the table `raw_NAME` and list the file in `source_tables`. `key` must identify a row."""
    table = f"raw_{name.lower()}"

    def write(statement: str, blocks: list[pa.Table]) -> None:
        connection.register("incoming", pa.concat_tables([columns.schema.empty_table(), *blocks]))
        connection.execute(f"{statement} FROM incoming")
        connection.unregister("incoming")

    write(f"CREATE TEMP TABLE {table} AS", [])
    pending: list[pa.Table] = []
    pending_rows = rows_read = 0
    for block, rows_so_far in read_blocks(path, columns):
        pending.append(block)
        pending_rows, rows_read = pending_rows + block.num_rows, rows_so_far
        if pending_rows >= ROWS_PER_INSERT:
            write(f"INSERT INTO {table}", pending)
            pending, pending_rows = [], 0
    write(f"INSERT INTO {table}", pending)
    if key:
        _merge_repeats(connection, table, path, key)
    connection.execute(f"INSERT INTO source_tables SELECT ?, ?, count(*) FROM {table}", [name, rows_read])


def _merge_repeats(connection: DuckDBPyConnection, table: str, path: Path, key: str) -> None:
    conflicts = connection.sql(f"""
        WITH versions AS (SELECT *, min(rowid) + 1 AS data_row FROM {table} GROUP BY ALL)
        SELECT min(data_row), max(data_row) FROM versions GROUP BY {key} HAVING count(*) > 1 ORDER BY ALL
    """).fetchall()
    if conflicts:
        first, second = conflicts[0]
        raise PaveError(
            f"{path}: data rows {first:,} and {second:,} have the same {key} but different values. "
            f"Conflicting duplicate ids: {len(conflicts):,}."
        )
    connection.execute(f"CREATE OR REPLACE TEMP TABLE {table} AS SELECT DISTINCT * FROM {table}")
