"""What to read from a table, and the part of reading that text and Parquet share."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import reduce
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from pipelines.errors import BadRowError, PaveError
from pipelines.sources.cells import ARROW_TYPES, Kind
from pipelines.sources.style import Style
from pipelines.sources.text_layout import Aliases


@dataclass(frozen=True)
class Columns:
    """Names are in lower case."""

    kinds: Mapping[str, Kind]
    filled: Collection[str] = ()
    """Columns in which an empty cell is an error."""
    only: tuple[str, Collection[int | str]] | None = None
    """Keep only the rows in which this column has one of these values."""
    optional: Collection[str] = ()
    """Columns that are read as empty where the file lacks them."""
    aliases: Aliases = field(default_factory=dict)

    @property
    def schema(self) -> pa.Schema:
        return pa.schema({name: ARROW_TYPES[kind] for name, kind in self.kinds.items()})

    def as_text(self) -> "Columns":
        return replace(self, kinds=dict.fromkeys(self.kinds, "text"), filled=(), only=None)

    def texts(self, blocks: Iterable[tuple[pa.Table, int]], kinds: Collection[Kind]) -> Iterator[pl.Series]:
        """The distinct cells of the columns of these kinds, in blocks that were read `as_text`."""
        for block, _ in blocks:
            for name, kind in self.kinds.items():
                if kind in kinds:
                    yield pl.Series(block[name].unique(), dtype=pl.String)


def type_block(
    cells: pa.Table,
    columns: Columns,
    written: Mapping[str, str],
    convert: Callable[[pa.Array, str, Kind, Style], pa.Array],
    style: Style,
) -> tuple[pa.Table, int]:
    """The wanted rows with their types, and the number of rows that are not blank."""

    def typed(cells: pa.Table, name: str) -> pa.Array:
        if name not in written:
            return pa.nulls(cells.num_rows, ARROW_TYPES[columns.kinds[name]])
        column = cells[name]
        whole = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
        return convert(whole, written[name], columns.kinds[name], style)

    if all(column.null_count for column in cells.columns):
        cells = cells.filter(reduce(pc.or_, (column.is_valid() for column in cells.columns)))
    rows, wanted = cells.num_rows, None
    if columns.only:
        name, values = columns.only
        keys = typed(cells, name)
        _require_filled(keys, written[name])
        wanted = pc.indices_nonzero(pc.is_in(keys, pa.array(values, keys.type)))
        cells = cells.take(wanted)
    try:
        table = pa.table({name: typed(cells, name) for name in columns.kinds})
        for name in columns.filled:
            if name in written:
                _require_filled(table[name], written[name])
    except BadRowError as error:
        if wanted is not None:
            error.index = wanted[error.index].as_py()
        raise
    return table, rows


def numbered(path: Path, blocks: Iterable[tuple[pa.Table, int]]) -> Iterator[tuple[pa.Table, int]]:
    """Give each block with the number of rows read so far, and a fault its place in the file."""
    rows_read = 0
    try:
        for table, rows in blocks:
            rows_read += rows
            yield table, rows_read
    except BadRowError as error:
        raise PaveError(f"{path}, data row {rows_read + error.index + 1:,}: {error.cause}.") from None


def _require_filled(values: pa.Array, name: str) -> None:
    if values.null_count:
        raise BadRowError(pc.index(values.is_null(), True).as_py(), f"column {name} is empty")
