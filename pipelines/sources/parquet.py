"""Stream a Parquet file as typed Arrow tables. Its text columns are parsed as those of a text file are."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from pipelines.errors import PaveError
from pipelines.sources.cells import TIME, BadRowError, Kind, convert, finish
from pipelines.sources.columns import Columns, numbered, type_block
from pipelines.sources.spelling import current_spelling
from pipelines.sources.style import Style
from pipelines.sources.text_layout import Header, match_header, require_columns

BLOCK_ROWS = 250_000


@contextmanager
def _opened(path: Path) -> Iterator[pq.ParquetFile]:
    try:
        with path.open("rb") as raw, pq.ParquetFile(raw) as file:
            yield file
    except (pa.ArrowException, OSError) as error:
        raise PaveError(f"Cannot read {path} as Parquet: {error}") from error


def parquet_header(path: Path, columns: Columns) -> Header:
    with _opened(path) as file:
        header = match_header(path, ",", file.schema_arrow.names, columns.kinds, columns.aliases)
    require_columns(path, header, [name for name in columns.kinds if name not in columns.optional])
    return header


def read_parquet_blocks(path: Path, columns: Columns) -> Iterator[tuple[pa.Table, int]]:
    written = parquet_header(path, columns).written

    def blocks(columns: Columns, style: Style, text_only: bool = False) -> Iterator[tuple[pa.Table, int]]:
        with _opened(path) as file:
            kept = {
                name: column
                for name, column in written.items()
                if not text_only or file.schema_arrow.field(column).type.id not in _NO_SPELLING
            }
            for batch in file.iter_batches(BLOCK_ROWS, columns=list(kept.values())) if kept else ():
                cells = pa.table({name: batch[column] for name, column in kept.items()})
                yield type_block(cells, columns, kept, _convert, style)

    style = Style(
        path.name,
        spelling=current_spelling(),
        texts=lambda *kinds: columns.texts(blocks(columns.as_text(), Style(), text_only=True), kinds),
    )
    return numbered(path, blocks(columns, style))


_NO_SPELLING = {pa.float32().id, pa.float64().id, TIME.id}


def _convert(values: pa.Array, name: str, kind: Kind, style: Style) -> pa.Array:
    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    stored = values.type
    is_number = pa.types.is_floating(stored) or pa.types.is_integer(stored) or pa.types.is_decimal(stored)
    try:
        if kind == "time" and (pa.types.is_timestamp(stored) or pa.types.is_date(stored)):
            return finish(values if pa.types.is_timestamp(stored) else values.cast(TIME), name, kind, style)
        if kind in ("number", "reading") and is_number:
            # Through text, the single-precision 38.4 stays 38.4.
            exact = values.cast(pa.string()) if stored == pa.float32() else values
            return finish(exact.cast(pa.float64()), name, kind, style)
        if kind == "integer" and pa.types.is_integer(stored):
            return values.cast(pa.int64())
        if pa.types.is_floating(stored) and _are_whole(values):
            values = values.cast(pa.int64())
        cells = values.cast(pa.string()).view(pa.binary())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise BadRowError(0, f"column {name} has the type {stored}, which gives no {kind}") from error
    return convert(cells, name, kind, style)


def _are_whole(values: pa.Array) -> bool:
    """pandas stores a column of ids that has gaps as floats."""
    try:
        values.cast(pa.int64())
    except pa.ArrowInvalid:
        return False
    return True
