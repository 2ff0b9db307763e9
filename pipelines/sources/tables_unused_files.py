"""The table-like files that a `tables` source does not read, and whether passing over one could change the result."""

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import islice, zip_longest
from pathlib import Path

import polars as pl

from pipelines.errors import PaveError, first_few, toml
from pipelines.progress import console
from pipelines.sources.columns import Columns
from pipelines.sources.excel import sheets_of
from pipelines.sources.files import ending, mention, stem
from pipelines.sources.parquet import parquet_names
from pipelines.sources.staging import blocks_of
from pipelines.sources.tables import STAY_ID, Tables
from pipelines.sources.tables_unused_columns import TIMES, hints, mostly
from pipelines.sources.text_layout import MAX_TITLE_LINES, SEPARATORS, open_bytes, plain_name, split_line

FIRST_ROWS = 200
OUR_SCORES = {"stayid", "predictiontime", "events", "note"}
PART = "it looks like another part of {}"


def doubts_about(source: Tables, paths: Iterable[Path]) -> dict[Path, str]:
    """Those of these undecided files that could change the result, each with why."""
    by_file = source.tables_by_file()
    first_files = {id(table): path for path, tables in reversed(by_file.items()) for table in tables}
    mapped = (table.columns.get("stay_id", "") for tables in by_file.values() for table in tables)
    ids = set(map(plain_name, (*STAY_ID, *mapped))) - {""}
    return {path: doubt for path in paths if (doubt := _doubt_about(path, first_files.values(), ids))}


def _doubt_about(path: Path, read: Iterable[Path], ids: set[str]) -> str | None:
    """`read` has a file of each table, and `ids` the names that a stay's id can have."""
    rows = _first_rows(path)
    headers = _possible_headers(rows)
    if any(header >= OUR_SCORES for header in headers):
        return None
    keyed = [header for header in headers if header & ids]
    for other in read:
        has_its_name = re.match(rf"{re.escape(stem(other))}(\b|_)", stem(path))
        if any(header in keyed for header in _possible_headers(_first_rows(other))) or (
            has_its_name and not rows
        ):
            return PART.format(other.name)
    columns = [pl.Series([cell for cell in cells if cell], dtype=pl.String) for cells in zip_longest(*rows)]
    # Prose has a date here and there.
    columns = [cells for cells in columns if ending(path) != ".txt" or 2 * len(cells) > max(len(rows), 4)]
    names = set().union(*keyed)
    if any(mostly(cells, TIMES) for cells in columns if len(columns) > 1) or any(
        hints(name, "time") for name in names
    ):
        return "it holds times"
    if any(hints(name, what) for name in names for what in ("subject_id", "outcome", "died_in_hospital")):
        return "it could hold the patient's id or an outcome"
    return None


def _possible_headers(rows: list[list[str]]) -> list[set[str]]:
    return [set(map(plain_name, row)) for row in rows[:MAX_TITLE_LINES]]


def question(path: Path, doubt: str, source: Tables) -> str:
    name = path.relative_to(source.path).as_posix()
    return (
        f"{path} is not used, but {doubt}. Name it under its table, where file can be a list or a pattern, or "
        f"under [source] set ignore = {toml([*map(str, source.ignore), name])}."
    )


def require_file_decisions(source: Tables) -> None:
    undecided = source.undecided_files()
    if questions := [
        question(path, doubt, source) for path, doubt in doubts_about(source, undecided).items()
    ]:
        raise PaveError("\n".join(questions[:10]))
    mention(source.path, undecided)
    for path, tables in source.tables_by_file().items():
        if source.with_outcomes and tables == [source.outcomes]:
            console.print(f"Not read: {path}, since [source.outcomes.tasks] names no task of it.")
        named = {table.sheet for table in tables} - {None}
        if named and ending(path) == ".xlsx" and (unread := sheets_of(path).keys() - named):
            console.print(f"{path}: passed over the sheets {first_few(unread)}.")


def _first_rows(path: Path) -> list[list[str]]:
    """Empty where the file cannot be read as a table."""
    try:
        return _read_first_rows(path, path.stat().st_ctime_ns)
    except (PaveError, OSError):
        return []


@lru_cache(maxsize=1000)
def _read_first_rows(path: Path, changed: int) -> list[list[str]]:
    if ending(path) == ".xlsx":
        return [
            [str(cell or "") for cell in row]
            for rows in sheets_of(path).values()
            for row in rows[:FIRST_ROWS]
        ]
    if ending(path) == ".parquet":
        names = parquet_names(path)
        columns = Columns(
            {f"#{n}": "bytes" for n in range(len(names))}, aliases={f"#{n}": [n] for n in range(len(names))}
        )
        cells = [
            row.values()
            for block, _ in islice(blocks_of(path, columns), 1)
            for row in block[:FIRST_ROWS].to_pylist()
        ]
        return [names, *([(cell or b"").decode() for cell in row] for row in cells)]
    if ending(path) not in (".csv", ".tsv", ".psv", ".tab", ".txt"):
        return []
    with open_bytes(path, "utf-8") as (stream, _):
        # Times and the usual names are ASCII, in any encoding.
        lines = stream.read(1 << 18).decode("ascii", "ignore").replace("\0", "").splitlines()[:FIRST_ROWS]
    separator = max(SEPARATORS, key="".join(lines).count)
    return [split_line(line, separator) for line in lines if line.strip()]
