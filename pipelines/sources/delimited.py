"""Stream a delimited text file, plain or gzipped, as typed Arrow tables.

One thread inflates the file and cuts it into blocks of whole rows, and a pool parses them. Unwanted
rows go before any other column is converted: six in seven rows of CHARTEVENTS are never used.
"""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from io import BufferedIOBase
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

from pipelines.errors import BadRowError, PaveError
from pipelines.progress import progress_bar
from pipelines.sources.cells import convert
from pipelines.sources.columns import Columns, numbered, type_block
from pipelines.sources.spelling import Spelling, current_spelling
from pipelines.sources.style import Style
from pipelines.sources.text_layout import Header, open_bytes, read_header

BLOCK_BYTES = 8 << 20
MAX_LINES_IN_A_VALUE = 1000
MAX_PARSERS = 6  # More would only wait for the one thread that inflates.


def read_blocks(path: Path, columns: Columns) -> Iterator[tuple[pa.Table, int]]:
    """Yield the wanted rows in the file's order, each time with the number of rows read so far."""
    with progress_bar(f"Reading {path.name}") as advance:
        yield from _read(path, columns, current_spelling(), advance)


def _read(
    path: Path, columns: Columns, spelling: Spelling, advance: Callable[[int, int], None] = lambda *_: None
) -> Iterator[tuple[pa.Table, int]]:
    parsers = min(pa.cpu_count(), MAX_PARSERS)
    with open_bytes(path, spelling.encoding) as (stream, position), ThreadPoolExecutor(parsers) as pool:
        header, start = read_header(stream, path, columns.kinds, columns.optional, columns.aliases)
        style = Style(
            path.name,
            header.separator,
            spelling,
            lambda *kinds: columns.texts(_read(path, columns.as_text(), spelling), kinds),
        )

        def parse(block: bytes | memoryview) -> tuple[pa.Table, int]:
            return type_block(_split(block, header), columns, header.written, convert, style)

        size = path.stat().st_size
        jobs = (pool.submit(parse, block) for block in _blocks(stream, start, path))
        for block in numbered(path, (job.result() for job in _ahead(jobs, 2 * parsers))):
            advance(position(), size)
            yield block


def _ahead(jobs: Iterator[Future], count: int) -> Iterator[Future]:
    """Keep `count` jobs running ahead of the consumer, and no more, so that memory stays flat."""
    running: deque[Future] = deque()
    for job in jobs:
        running.append(job)
        if len(running) > count:
            yield running.popleft()
    yield from running


def _blocks(stream: BufferedIOBase, ahead: bytes, path: Path) -> Iterator[bytes | memoryview]:
    """`ahead` was read from the stream already."""
    while start := ahead or stream.read(BLOCK_BYTES):
        ahead = b""
        # The whole rows go as they are. Joining the last row's end to them would copy the whole file.
        end = start.rfind(b"\n") + 1
        if end and _ends_a_row(start, end):
            yield memoryview(start)[:end]
            if not (start := start[end:]):
                continue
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


def _ends_a_row(text: bytes, end: int) -> bool:
    """Whether the line break before `end` is outside quotes. A quote that follows a letter opens nothing."""
    last = text.rfind(b'"', 0, end)
    return last < 0 or text[last - 1 : last].isalnum() or not _count_quotes(memoryview(text)[:end]) % 2


def _count_quotes(text: bytes | memoryview) -> int:
    return int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord('"')))


def _split(block: bytes | memoryview, header: Header) -> pa.Table:
    wanted, ragged = list(header.written), []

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
