"""Stream a Parquet file as typed Arrow tables. Its text columns are parsed as those of a text file are."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from pipelines.errors import BadRowError, PaveError
from pipelines.sources.cells import TIME_KINDS, Kind, convert, finish
from pipelines.sources.clocks import TIME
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


def _partition_values(path: Path) -> dict[str, str | None]:
    """Columns that a data set keeps in its folders' names, as in variable=hr/part-0.parquet."""
    pairs = (name.split("=", 1) for name in takewhile(lambda name: "=" in name, path.parent.parts[::-1]))
    return {key: None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value) for key, value in pairs}


def parquet_names(path: Path) -> list[str]:
    with _opened(path) as file:
        names = file.schema_arrow.names
    return names + [name for name in _partition_values(path) if name not in names]


def parquet_header(path: Path, columns: Columns) -> Header:
    header = match_header(path, ",", parquet_names(path), columns.kinds, columns.aliases)
    require_columns(path, header, [name for name in columns.kinds if name not in columns.optional])
    return header


def read_parquet_blocks(path: Path, columns: Columns) -> Iterator[tuple[pa.Table, int]]:
    written, in_folders = parquet_header(path, columns).written, _partition_values(path)

    def blocks(columns: Columns, style: Style, text_only: bool = False) -> Iterator[tuple[pa.Table, int]]:
        with _opened(path) as file:
            stored = {field.name: field.type.id for field in file.schema_arrow}
            kept = {
                name: column
                for name, column in written.items()
                if not text_only or stored.get(column) not in _NO_SPELLING
            }
            for batch in file.iter_batches(BLOCK_ROWS, columns=[c for c in kept.values() if c in stored]):
                cells = {
                    name: batch[column] if column in stored else pa.repeat(in_folders[column], batch.num_rows)
                    for name, column in kept.items()
                }
                if cells:
                    yield type_block(pa.table(cells), columns, kept, _convert, style)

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
        if kind == "bytes" and not (
            is_number or pa.types.is_boolean(stored) or "string" in str(stored).partition("<")[0]
        ):
            # Only whether these hold times is of interest.
            return pc.if_else(values.is_valid(), b"00:00:00" if pa.types.is_temporal(stored) else b"[]", None)
        if kind in TIME_KINDS and pa.types.is_date(stored):
            return finish(values.cast(TIME), name, kind, style, is_dated=True)
        if kind in TIME_KINDS and (
            pa.types.is_timestamp(stored) or (kind == "moment" and pa.types.is_duration(stored))
        ):
            return finish(values, name, kind, style)
        if kind in ("number", "reading") and is_number:
            # Through text, the single-precision 38.4 stays 38.4.
            exact = values.cast(pa.string()) if stored == pa.float32() else values
            return finish(exact.cast(pa.float64()), name, kind, style)
        if kind == "integer" and pa.types.is_integer(stored):
            return values.cast(pa.int64())
        if pa.types.is_floating(stored) and _are_whole(values):
            values = values.cast(pa.int64())
        cells = values.cast(pa.string())
        if is_number and kind in TIME_KINDS:
            cells = pc.replace_substring_regex(cells, r"(\.\d{3})$", r"\1e0")  # So that no mark can group it.
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise BadRowError(0, f"column {name} has the type {stored}, which gives no {kind}") from error
    return convert(cells.view(pa.binary()), name, kind, style)


def _are_whole(values: pa.Array) -> bool:
    """pandas stores a column of ids that has gaps as floats."""
    try:
        values.cast(pa.int64())
    except pa.ArrowInvalid:
        return False
    return True
