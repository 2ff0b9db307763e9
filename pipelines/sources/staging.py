"""Copy the wanted part of a source's file into a temporary DuckDB table."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa
from duckdb import DuckDBPyConnection

from pipelines.errors import PaveError
from pipelines.sources.columns import Columns
from pipelines.sources.delimited import read_blocks
from pipelines.sources.parquet import parquet_header, read_parquet_blocks
from pipelines.sources.text_layout import Header, open_bytes, read_header

ROWS_PER_INSERT = 500_000


def header_of(path: Path, columns: Columns) -> Header:
    if path.suffix.lower() == ".parquet":
        return parquet_header(path, columns)
    with open_bytes(path) as (stream, _):
        return read_header(stream, path, columns.kinds, columns.optional, columns.aliases)


def blocks_of(path: Path, columns: Columns) -> Iterator[tuple[pa.Table, int]]:
    return (read_parquet_blocks if path.suffix.lower() == ".parquet" else read_blocks)(path, columns)


def stage_file(
    connection: DuckDBPyConnection, name: str, path: Path, columns: Columns, key: str | None = None
) -> None:
    """Create the table `raw_NAME` and list the file in `source_tables`. `key` must identify a row."""
    stage_files(connection, name, [path], columns, key)


def stage_files(
    connection: DuckDBPyConnection, name: str, paths: Sequence[Path], columns: Columns, key: str | None = None
) -> None:
    """The same for a table that comes in several files."""
    table = f"raw_{name.lower()}"

    def write(statement: str, blocks: list[pa.Table]) -> None:
        rows = pa.concat_tables([columns.schema.empty_table(), *blocks])
        connection.register("incoming", rows.combine_chunks())  # DuckDB takes many small chunks slowly.
        connection.execute(f"{statement} FROM incoming")
        connection.unregister("incoming")

    write(f"CREATE TEMP TABLE {table} AS", [])
    pending: list[pa.Table] = []
    pending_rows = rows_read = 0
    for path in paths:
        rows_before = rows_read
        for block, rows_so_far in blocks_of(path, columns):
            pending.append(block)
            pending_rows, rows_read = pending_rows + block.num_rows, rows_before + rows_so_far
            if pending_rows >= ROWS_PER_INSERT:
                write(f"INSERT INTO {table}", pending)
                pending, pending_rows = [], 0
    write(f"INSERT INTO {table}", pending)
    if key:
        _merge_repeats(connection, table, paths[0], key)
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
    connection.execute(
        f"DELETE FROM {table} WHERE rowid NOT IN (SELECT min(rowid) FROM {table} GROUP BY {key})"
    )
