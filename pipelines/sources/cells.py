"""Turn a column of cells into its type, or say which cell does not fit. Nothing is guessed or rounded."""

import re
from bisect import bisect_left
from collections.abc import Callable
from typing import Literal

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from pipelines.sources.dates import join_times, split_times
from pipelines.sources.numerals import AMBIGUOUS, parse_numbers, tidy
from pipelines.sources.style import Style

Kind = Literal["text", "integer", "number", "time", "reading"]

TIME = pa.timestamp("us")
# A reading is a number, or other text, or both: '<5' keeps its text beside its bound.
READING = pa.struct({"number": pa.float64(), "text": pa.string()})
ARROW_TYPES = {
    "text": pa.string(),
    "integer": pa.int64(),
    "number": pa.float64(),
    "time": TIME,
    "reading": READING,
}
NULL_TEXTS = ("", "NULL", "\\N")
# Not so in a column of text, where NA may be sodium.
NULL_VALUES = ("null", "na", "n/a", "#n/a", "nan", "nat", "none", "<na>", ".")
BOUND = r"(?i)^(?:[<>\x{2264}\x{2265}]=?|less than|greater than)\s*"
DAY = 24 * 3600 * 1_000_000


class BadRowError(Exception):
    """A fault in one row of a block. Only the reader of the whole file knows the row's true number."""

    def __init__(self, index: int, cause: str) -> None:
        self.index = index
        self.cause = cause


def convert(cells: pa.Array, name: str, kind: Kind, style: Style) -> pa.Array:
    """Convert `cells`, which hold the file's bytes."""
    if kind == "text":
        return _text(cells, name)
    if (plain := _plain(cells.view(pa.string()), kind, style)) is not None:
        return finish(plain, name, kind, style)
    # Cells repeat, so each spelling is parsed once.
    encoded = _text(cells, name).dictionary_encode()
    text = pl.Series(encoded.dictionary, dtype=pl.String)
    text = text.set(text.str.to_lowercase().is_in(NULL_VALUES), None)
    try:
        return _PARSERS[kind](text, name, style).to_arrow().cast(ARROW_TYPES[kind]).take(encoded.indices)
    except BadRowError as error:
        error.index = pc.index(encoded.indices, error.index).as_py()
        raise


def finish(values: pa.Array, name: str, kind: Kind, style: Style) -> pa.Array:
    """Bring whole numbers, floats or times that needed no parsing to the form of the parsed ones."""
    if values.type == TIME and (style.spelling.time_zone or False in style.spelling.clocks):
        return values
    if kind == "time":
        times = pl.Series(values).dt.cast_time_unit("us")
        has_offset = pl.repeat(values.type.tz is not None, len(times), eager=True)
        in_utc = times.dt.convert_time_zone("UTC").dt.replace_time_zone(None) if values.type.tz else times
        return _on_one_clock(in_utc, has_offset, name, style).to_arrow()
    if kind != "integer" and pc.any(pc.is_nan(values)).as_py():
        values = pc.if_else(pc.is_nan(values), None, values)
    if kind == "reading":
        return pa.StructArray.from_arrays([values, pa.nulls(len(values), pa.string())], fields=list(READING))
    return values


def _plain(text: pa.Array, kind: Kind, style: Style) -> pa.Array | None:
    """The values of a column that is written as programs write it, else None."""
    target = pa.float64() if kind == "reading" else ARROW_TYPES[kind]
    try:
        text[:100].cast(target)  # A cast that fails is slow, so fail early.
        values = text.cast(target)
    except (pa.ArrowInvalid, UnicodeDecodeError):
        return None
    doubtful = target == pa.float64() and style.may_group_with_points
    return None if doubtful and pc.any(pc.match_substring_regex(text, AMBIGUOUS)).as_py() else values


def _text(cells: pa.Array, name: str) -> pa.Array:
    def is_broken_by(index: int) -> bool:
        try:
            cells[: index + 1].cast(pa.string())
        except pa.ArrowInvalid:
            return True
        return False

    try:
        text = pc.ascii_trim(cells.cast(pa.string()), " \t\r\n\0")
    except pa.ArrowInvalid as error:
        raise BadRowError(
            bisect_left(range(len(cells)), True, key=is_broken_by),
            f"column {name} is not UTF-8 text. Save the file as 'CSV UTF-8', "
            'or name its encoding under [source], such as encoding = "cp1252"',
        ) from error
    if not bytes(cells.buffers()[-1] or b"").isascii():
        composed = pl.Series(text).str.normalize("NFC").str.replace_all(r"\p{Zs}", " ").str.strip_chars()
        text = composed.to_arrow().cast(pa.string())
    is_null = pc.is_in(text, pa.array(NULL_TEXTS))
    return pc.if_else(is_null, None, text) if pc.any(is_null).as_py() else text


def _refuse(bad: pl.Series, text: pl.Series, name: str, cause: str | Callable[[str], str]) -> None:
    for index in bad.arg_true().head(1):
        words = cause if isinstance(cause, str) else cause(text[index])
        raise BadRowError(index, f"column {name} holds {text[index]!r:.60}, {words}")


def _integers(text: pl.Series, name: str, style: Style) -> pl.Series:
    # pandas writes a column of ids that has gaps as 123.0.
    values = tidy(text).str.replace(r"[.,]00?$", "").cast(pl.Int64, strict=False)
    _refuse(values.is_null() & text.is_not_null(), text, name, "not a whole number")
    return values


def _readings(text: pl.Series, name: str, style: Style) -> pl.Series:
    tidied = tidy(text)
    bare = tidied.str.replace(BOUND, "")
    ambiguous = bare.str.contains(AMBIGUOUS)
    mark = style.decimal_mark() if ambiguous.any() else "."
    if mark is None:
        _refuse(
            ambiguous if style.separator == ";" else ambiguous & bare.str.contains(","),
            text,
            name,
            'whose mark may stand for decimals or for thousands. Set decimal_mark = "." or "," under [source]',
        )
    number = parse_numbers(bare, mark or ".")
    words = text.set((number.is_not_null() & (bare == tidied)).fill_null(False), None)
    return pl.DataFrame({"number": number, "text": words}).to_struct()


def _numbers(text: pl.Series, name: str, style: Style) -> pl.Series:
    number, words = _readings(text, name, style).struct.unnest()
    _refuse(words.is_not_null(), text, name, "not a number")
    return number


def _times(text: pl.Series, name: str, style: Style) -> pl.Series:
    parts = split_times(text)
    order = style.date_order() if parts["needs_order"].any() else None
    times = join_times(parts, order)

    def cause(cell: str) -> str:
        if re.fullmatch(r"[\d.,]+", cell) and cell.count(".") < 2:
            return "a number where a date belongs. Save the column as dates, such as 2150-03-14 08:30:00"
        if re.match(r"\d\d?[-/. ]\w+[-/. ]\d\d\b", cell):
            return "whose year has no century. Save the column with four-digit years"
        return "not a date or time such as 2150-03-14 08:30:00" + (
            f" (the file's date_order is {order})" if order else ""
        )

    _refuse(times.is_null() & text.is_not_null(), text, name, cause)
    if order is None:
        settle = 'Set date_order = "day_first" or "month_first" under [source]'
        _refuse(parts["needs_order"], text, name, f"whose day and month could be swapped. {settle}")
    return _on_one_clock(times, parts["has_offset"], name, style)


def _on_one_clock(times: pl.Series, has_offset: pl.Series, name: str, style: Style) -> pl.Series:
    """Times with an offset come in UTC. They can meet those without one only in a stated zone."""
    zone, clocks = style.spelling.time_zone, style.spelling.clocks
    if zone:
        local = times.dt.replace_time_zone("UTC").dt.convert_time_zone(zone).dt.replace_time_zone(None)
        return local.zip_with(has_offset, times)
    seen = {True: has_offset & times.is_not_null()}
    if False not in clocks:
        # A bare date, such as a birthday, is on no clock.
        seen[False] = ~has_offset & (times.to_physical() % DAY != 0)
    for with_offset, cells in seen.items():
        if cells.any():
            clocks.setdefault(with_offset, f"column {name} of {style.file_name}")
            if len(clocks) > 1:
                raise BadRowError(
                    cells.arg_true()[0],
                    f"{clocks[True]} has times with an offset from UTC, and {clocks[False]} has times without "
                    'one. Name the zone of the latter under [source], such as time_zone = "Europe/Berlin"',
                )
    return times


_PARSERS = {"integer": _integers, "number": _numbers, "reading": _readings, "time": _times}
