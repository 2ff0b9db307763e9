"""Read thousands of small files with the same columns as one table.

Opening a parser costs far more than parsing 40 rows, so files that share a plain header are joined and
parsed together. Any other file goes to the general reader, which either reads it or says what is wrong.
"""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

from pipelines.errors import PaveError
from pipelines.progress import progress_bar
from pipelines.sources.columns import Columns
from pipelines.sources.delimited import read_blocks

FILES_PER_BATCH = 2000


def read_small_tables(paths: Sequence[Path], columns: Columns, separator: str) -> pa.Table:
    """All the rows, with each file's place in `paths` as the column `record`."""

    def read(header: bytes, bodies: dict[int, bytes]) -> pa.Table:
        if (table := _read_joined(header, bodies, columns, separator)) is not None:
            return table
        records = list(bodies)
        if len(records) == 1:
            return _read_alone(paths[records[0]], records[0], columns)
        # Halving keeps one odd file from slowing all the others.
        halves = records[: len(records) // 2], records[len(records) // 2 :]
        return pa.concat_tables(read(header, {record: bodies[record] for record in half}) for half in halves)

    tables = [columns.schema.append(pa.field("record", pa.int64())).empty_table()]
    with progress_bar(f"Reading {len(paths):,} records") as advance:
        for start in range(0, len(paths), FILES_PER_BATCH):
            advance(start, len(paths))
            by_header: dict[bytes, dict[int, bytes]] = defaultdict(dict)
            for record, path in enumerate(paths[start : start + FILES_PER_BATCH], start):
                header, _, body = _read_bytes(path).partition(b"\n")
                body = body.rstrip(b"\r\n")
                by_header[header][record] = body and body + b"\n"
            tables += (read(header, bodies) for header, bodies in by_header.items())
    return pa.concat_tables(tables)


def _read_bytes(path: Path) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read()
    except OSError as error:
        raise PaveError(f"Cannot read {path}: {error.strerror}.") from error


def _read_joined(
    header: bytes, bodies: dict[int, bytes], columns: Columns, separator: str
) -> pa.Table | None:
    names = header.decode("utf-8-sig", errors="replace").strip().lower().split(separator)
    if any(names.count(name) != 1 for name in columns.kinds):
        return None
    try:
        table = csv.read_csv(
            pa.BufferReader(b"".join(bodies.values())),
            csv.ReadOptions(column_names=names),
            csv.ParseOptions(delimiter=separator),
            csv.ConvertOptions(
                include_columns=list(columns.kinds),
                column_types=columns.schema,
                null_values=["", "NaN", "nan", "NAN"],
                strings_can_be_null=True,
            ),
        )
    except pa.ArrowInvalid:
        return None
    lines = [body.count(b"\n") for body in bodies.values()]
    # Rows are told apart by counting lines, which a blank line or a quoted line break would upset.
    if sum(lines) != table.num_rows or any(table[name].null_count for name in columns.filled):
        return None
    return table.append_column("record", pa.array(np.repeat(list(bodies), lines), pa.int64()))


def _read_alone(path: Path, record: int, columns: Columns) -> pa.Table:
    table = pa.concat_tables(
        [columns.schema.empty_table(), *(block for block, _ in read_blocks(path, columns))]
    )
    return table.append_column("record", pa.array(np.full(table.num_rows, record, np.int64)))
