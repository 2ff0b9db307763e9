"""Stream a delimited text file, plain or gzipped, as typed Arrow tables.

One thread inflates the file and cuts it into blocks of whole rows, and a pool parses them. Unwanted
rows go before any other column is converted: six in seven rows of CHARTEVENTS are never used.
"""

from collections import deque
from collections.abc import Collection, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import reduce
from io import BufferedIOBase
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from pipelines.errors import PaveError
from pipelines.progress import progress_bar
from pipelines.sources.cells import ARROW_TYPES, BadRowError, Kind, convert
from pipelines.sources.text_layout import Header, open_bytes, read_header

BLOCK_BYTES = 4 << 20
MAX_LINES_IN_A_VALUE = 1000
MAX_PARSERS = 6  # More would only wait for the one thread that inflates.


@dataclass(frozen=True)
class Columns:
    """What to read from a file. Names are in lower case."""

    kinds: Mapping[str, Kind]
    filled: Collection[str] = ()
    """Columns in which an empty cell is an error."""
    only: tuple[str, Collection[int | str]] | None = None
    """Keep only the rows in which this column has one of these values."""

    @property
    def schema(self) -> pa.Schema:
        return pa.schema({name: ARROW_TYPES[kind] for name, kind in self.kinds.items()})


def read_blocks(path: Path, columns: Columns) -> Iterator[tuple[pa.Table, int]]:
    """Yield the wanted rows in the file's order, each time with the number of rows read so far."""
    parsers = min(pa.cpu_count(), MAX_PARSERS)
    with (
        open_bytes(path) as (stream, position),
        progress_bar(f"Reading {path.name}") as advance,
        ThreadPoolExecutor(parsers) as pool,
    ):
        header = read_header(stream, path, columns.kinds)
        size, rows_read = path.stat().st_size, 0
        jobs = (pool.submit(_parse, block, header, columns) for block in _blocks(stream, path))
        for job in _ahead(jobs, 2 * parsers):
            try:
                table, rows = job.result()
            except BadRowError as error:
                raise PaveError(f"{path}, data row {rows_read + error.index + 1:,}: {error.cause}.") from None
            rows_read += rows
            advance(position(), size)
            yield table, rows_read


def _ahead(jobs: Iterator[Future], count: int) -> Iterator[Future]:
    """Keep `count` jobs running ahead of the consumer, and no more, so that memory stays flat."""
    running: deque[Future] = deque()
    for job in jobs:
        running.append(job)
        if len(running) > count:
            yield running.popleft()
    yield from running


def _blocks(stream: BufferedIOBase, path: Path) -> Iterator[bytes]:
    while start := stream.read(BLOCK_BYTES):
        parts = [start, stream.readline()]
        quotes = _count_quotes(start) + _count_quotes(parts[1])
        # An odd count means that the line break is inside a quoted value, or that a quote is stray.
        while quotes % 2 and len(parts) < MAX_LINES_IN_A_VALUE and (line := stream.readline()):
            parts.append(line)
            quotes += _count_quotes(line)
        block = b"".join(parts)
        if not block.endswith(b"\n"):
            if quotes % 2 and _count_quotes(block[block.rfind(b"\n") + 1 :]) % 2:
                raise PaveError(f"{path} is cut off: its last row ends inside a quoted value.")
            block += b"\n"
        yield block


def _count_quotes(text: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord('"')))


def _parse(block: bytes, header: Header, columns: Columns) -> tuple[pa.Table, int]:
    def typed(cells: pa.Table, name: str) -> pa.Array:
        return convert(cells[name].combine_chunks(), name, columns.kinds[name], header.decimal_comma)

    cells = _split(block, header, list(columns.kinds))
    blank = reduce(pc.and_, (column.is_null() for column in cells.columns))
    if pc.any(blank).as_py():
        cells = cells.filter(pc.invert(blank))
    rows, wanted = cells.num_rows, None
    if columns.only:
        name, values = columns.only
        keys = typed(cells, name)
        _require_filled(keys, name)
        wanted = pc.indices_nonzero(pc.is_in(keys, pa.array(values, keys.type)))
        cells = cells.take(wanted)
    try:
        table = pa.table({name: typed(cells, name) for name in columns.kinds})
        for name in columns.filled:
            _require_filled(table[name], name)
    except BadRowError as error:
        if wanted is not None:
            error.index = wanted[error.index].as_py()
        raise
    return table, rows


def _require_filled(values: pa.Array, name: str) -> None:
    if values.null_count:
        raise BadRowError(pc.index(values.is_null(), True).as_py(), f"column {name} is empty")


def _split(block: bytes, header: Header, wanted: list[str]) -> pa.Table:
    ragged = []

    def on_ragged(row: csv.InvalidRow) -> str:
        if not row.text.strip(f" \t{header.separator}"):
            return "skip"
        ragged.append(row)
        return "error"

    try:
        return csv.read_csv(
            pa.BufferReader(block),
            csv.ReadOptions(column_names=header.names, use_threads=False, block_size=len(block) + 1),
            csv.ParseOptions(delimiter=header.separator, invalid_row_handler=on_ragged),
            csv.ConvertOptions(
                include_columns=wanted,
                column_types=dict.fromkeys(wanted, pa.binary()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
    except pa.ArrowInvalid as error:
        # Arrow's own message quotes the row, and a patient's row does not belong in a log.
        if not ragged:
            raise BadRowError(0, "the text from here on is not a table") from error
        row = ragged[0]
        cause = f"it has {row.actual_columns} fields where the header has {row.expected_columns}"
        hint = ", so the file is cut off or damaged" if row.actual_columns < row.expected_columns else ""
        raise BadRowError(row.number - 1, cause + hint) from error
