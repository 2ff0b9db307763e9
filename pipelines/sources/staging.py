"""Copy the wanted part of a source's files into a temporary DuckDB table."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
from duckdb import DuckDBPyConnection

from pipelines.errors import PaveError
from pipelines.sources.columns import Columns
from pipelines.sources.delimited import read_blocks
from pipelines.sources.excel import excel_header, read_excel_blocks
from pipelines.sources.files import ending, refuse_archive
from pipelines.sources.parquet import parquet_header, read_parquet_blocks
from pipelines.sources.text_layout import Header, open_bytes, read_header

ROWS_PER_INSERT = 500_000
OTHER_FORMATS = (".xls", ".xlsb", ".ods", ".feather", ".sav", ".dta", ".sas7bdat", ".rds")


def _text_header(path: Path, columns: Columns) -> Header:
    refuse_archive(path)
    if ending(path) in OTHER_FORMATS:
        raise PaveError(f"{path} is in a format that is not read. Save it as CSV, Parquet or .xlsx.")
    with open_bytes(path) as (stream, _):
        return read_header(stream, path, columns.kinds, columns.optional, columns.aliases)[0]


def header_of(path: Path, columns: Columns) -> Header:
    return {".parquet": parquet_header, ".xlsx": excel_header}.get(ending(path), _text_header)(path, columns)


def blocks_of(path: Path, columns: Columns) -> Iterator[tuple[pa.Table, int]]:
    return {".parquet": read_parquet_blocks, ".xlsx": read_excel_blocks}.get(ending(path), read_blocks)(
        path, columns
    )


@dataclass(frozen=True)
class Staged:
    table: str
    paths: list[Path]
    ends: list[int]
    """The rows read up to the end of each file."""

    def locate(self, row: int) -> tuple[Path, int]:
        """The file of a row of the table, and its number there. Both count from 1."""
        part = bisect_left(self.ends, row)
        return self.paths[part], row - [0, *self.ends][part]

    def place(self, row: int) -> str:
        return "{}, data row {:,}".format(*self.locate(row))

    def places(self, first: int, second: int) -> str:
        (path, row), (other_path, other_row) = self.locate(first), self.locate(second)
        if path == other_path:
            return f"{path}: data rows {row:,} and {other_row:,}"
        return f"{self.place(first)}, and {self.place(second)},"

    def refuse(self, connection: DuckDBPyConnection, faults: Mapping[str, str]) -> None:
        """Stop at the first row that meets one of these conditions, with its cause."""
        for condition, cause in faults.items():
            [(row,)] = connection.sql(f"SELECT min(rowid) + 1 FROM {self.table} WHERE {condition}").fetchall()
            if row:
                raise PaveError(f"{self.place(row)}: {cause}.")


def stage_table(
    connection: DuckDBPyConnection, name: str, paths: Iterable[Path], columns: Columns, key: str | None = None
) -> Staged:
    """Create the table `raw_NAME` from its files, and list it in `source_tables`. `key` must identify a row."""
    staged = Staged(f"raw_{name.lower()}", list(paths), [])

    def write(statement: str, blocks: list[pa.Table]) -> None:
        rows = pa.concat_tables([columns.schema.empty_table(), *blocks])
        connection.register("incoming", rows.combine_chunks())  # DuckDB takes many small chunks slowly.
        connection.execute(f"{statement} FROM incoming")
        connection.unregister("incoming")

    write(f"CREATE TEMP TABLE {staged.table} AS", [])
    pending: list[pa.Table] = []
    pending_rows = rows_read = 0
    for path in staged.paths:
        rows_before = rows_read
        for block, rows_so_far in blocks_of(path, columns):
            pending.append(block)
            pending_rows, rows_read = pending_rows + block.num_rows, rows_before + rows_so_far
            if pending_rows >= ROWS_PER_INSERT:
                write(f"INSERT INTO {staged.table}", pending)
                pending, pending_rows = [], 0
        staged.ends.append(rows_read)
    write(f"INSERT INTO {staged.table}", pending)
    if key:
        _merge_repeats(connection, staged, key)
    connection.execute(
        f"INSERT INTO source_tables SELECT ?, ?, count(*) FROM {staged.table}", [name, rows_read]
    )
    return staged


def _merge_repeats(connection: DuckDBPyConnection, staged: Staged, key: str) -> None:
    table = staged.table
    conflicts = connection.sql(f"""
        WITH versions AS (SELECT *, min(rowid) + 1 AS data_row FROM {table} GROUP BY ALL)
        SELECT min(data_row), max(data_row) FROM versions GROUP BY {key} HAVING count(*) > 1 ORDER BY ALL
    """).fetchall()
    if conflicts:
        raise PaveError(
            f"{staged.places(*conflicts[0])} have the same {key} but different values. "
            f"Conflicting duplicate ids: {len(conflicts):,}."
        )
    connection.execute(
        f"DELETE FROM {table} WHERE rowid NOT IN (SELECT min(rowid) FROM {table} GROUP BY {key})"
    )
