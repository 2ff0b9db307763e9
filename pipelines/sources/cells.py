"""Turn a column of cells into its type, or say which cell does not fit. Nothing is guessed or rounded."""

import re
from bisect import bisect_left
from collections.abc import Callable
from typing import Literal

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from pipelines.errors import BadRowError
from pipelines.sources.clocks import MOMENT, ORIGIN, TIME, on_one_clock
from pipelines.sources.dates import join_times, split_times
from pipelines.sources.numerals import AMBIGUOUS, parse_numbers, split_numeral, tidy
from pipelines.sources.style import Style
from pipelines.sources.units import is_unit

# A date is a day as written, on no clock. A moment is a time that remembers how it was written.
Kind = Literal["bytes", "text", "integer", "number", "reading", "date", "time", "moment"]
TIME_KINDS = ("date", "time", "moment")

# A reading is a number, or other text, or both: '<5' and '5 mg' keep their text beside their number.
READING = pa.struct({"number": pa.float64(), "text": pa.string()})
ARROW_TYPES = {
    "bytes": pa.binary(),
    "text": pa.string(),
    "integer": pa.int64(),
    "number": pa.float64(),
    "reading": READING,
    "date": TIME,
    "time": TIME,
    "moment": MOMENT,
}
NULL_TEXTS = ("", "NULL", "\\N")
# Not so in a column of text, where NA may be sodium.
NULL_VALUES = ("null", "na", "n/a", "#n/a", "nan", "nat", "none", "<na>", ".")
LAB_FLAGS = ("", "H", "L", "HH", "LL", "(H)", "(L)", "*", "!")
SECONDS = {"seconds": 1, "minutes": 60, "hours": 3600, "days": 86400}
MAX_ELAPSED_YEARS = 20
DURATION = (
    r"^(?:(?<days>-?\d+) days?,? \+?)?(?<hours>-?\d+):(?<minutes>[0-5]\d)(?::(?<seconds>[0-5]\d(?:\.\d+)?))?$"
)
# What the letters of UTF-8 become under a Windows encoding.
GARBLED = r"[\x{c2}\x{c3}\x{ce}\x{d0}][\x{80}-\x{bf}]"


def convert(cells: pa.Array, name: str, kind: Kind, style: Style) -> pa.Array:
    """Convert `cells`, which hold the file's bytes."""
    if kind == "bytes":
        return cells
    if kind == "text":
        return _text(cells, name, style)
    if (plain := _plain(cells.view(pa.string()), kind, style)) is not None:
        is_dated = pl.Series(pc.less_equal(pc.binary_length(cells), 10)) if kind == "moment" else False
        return finish(plain, name, kind, style, is_dated)
    # Cells repeat, so each spelling is parsed once.
    encoded = _text(cells, name, style).dictionary_encode()
    text = pl.Series(encoded.dictionary, dtype=pl.String)
    text = text.set(text.str.to_lowercase().is_in(NULL_VALUES), None)
    try:
        if kind in TIME_KINDS:
            return _as_kind(_times(text, name, kind, style), name, kind, style).take(encoded.indices)
        return _PARSERS[kind](text, name, style).to_arrow().cast(ARROW_TYPES[kind]).take(encoded.indices)
    except BadRowError as error:
        error.index = pc.index(encoded.indices, error.index).as_py()
        raise


def finish(
    values: pa.Array, name: str, kind: Kind, style: Style, is_dated: pl.Series | bool = False
) -> pa.Array:
    """Bring whole numbers, floats, times or durations that needed no parsing to the form of the parsed ones."""
    spelling = style.spelling
    if kind == "time" and values.type == TIME and not spelling.time_zone and False in spelling.clocks:
        return values
    if kind in TIME_KINDS:
        typed = pl.Series(values).dt.cast_time_unit("us")
        is_elapsed = typed.dtype == pl.Duration
        wall = typed + ORIGIN if is_elapsed else typed.dt.replace_time_zone(None)
        is_zoned = not is_elapsed and values.type.tz
        offset = (typed.dt.base_utc_offset() + typed.dt.dst_offset()).dt.total_minutes() if is_zoned else None
        cells = wall.to_frame("wall").with_columns(
            utc_offset=pl.lit(offset, pl.Int64), is_dated=is_dated, is_elapsed=is_elapsed
        )
        return _as_kind(cells, name, kind, style)
    if kind != "integer" and pc.any(pc.is_nan(values)).as_py():
        values = pc.if_else(pc.is_nan(values), None, values)
    if kind == "reading":
        return pa.StructArray.from_arrays([values, pa.nulls(len(values), pa.string())], fields=list(READING))
    return values


def _as_kind(cells: pl.DataFrame, name: str, kind: Kind, style: Style) -> pa.Array:
    if kind == "date":
        return cells["wall"].dt.truncate("1d").to_arrow()
    fields = [column.to_arrow() for column in on_one_clock(cells, name, style)]
    return (
        fields[0]
        if kind == "time"
        else pa.StructArray.from_arrays(fields, fields=list(MOMENT), mask=fields[0].is_null())
    )


def _plain(text: pa.Array, kind: Kind, style: Style) -> pa.Array | None:
    """The values of a column that is written as programs write it, else None."""
    target = {"reading": pa.float64(), "moment": TIME}.get(kind, ARROW_TYPES[kind])
    try:
        text[:100].cast(target)  # A cast that fails is slow, so fail early.
        values = text.cast(target)
    except (pa.ArrowInvalid, UnicodeDecodeError):
        return None
    doubtful = target == pa.float64() and style.may_group_with_points
    return None if doubtful and pc.any(pc.match_substring_regex(text, AMBIGUOUS)).as_py() else values


def _text(cells: pa.Array, name: str, style: Style) -> pa.Array:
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
            'or name its encoding in pave.toml, such as encoding = "cp1252"',
        ) from error
    if not bytes(cells.buffers()[-1] or b"").isascii():
        if style.spelling.shares_encoding:
            cause = 'which is UTF-8 text read in the encoding of [source]. Give this file its own: encoding = "utf-8"'
            _refuse(pl.Series(text).str.contains(GARBLED), pl.Series(text), name, cause)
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


def numbers_of(numerals: pl.Series, text: pl.Series, name: str, style: Style) -> pl.Series:
    """The one set of rules for a number, whether it fills its cell or stands inside its `text`."""
    ambiguous = numerals.str.contains(AMBIGUOUS)
    mark = style.decimal_mark() if ambiguous.any() else "."
    if mark is None:
        _refuse(
            ambiguous if style.separator == ";" else ambiguous & numerals.str.contains(","),
            text,
            name,
            'whose mark may stand for decimals or for thousands. Set decimal_mark = "." or "," under [source]',
        )
    return parse_numbers(numerals, mark or ".")


def ends_a_reading(rest: pl.Series) -> pl.Series:
    """Whether what follows each number is nothing, a lab's flag or a unit."""
    endings = [each for each in rest.drop_nulls().unique() if each in LAB_FLAGS or is_unit(each)]
    return rest.is_in(endings).fill_null(False)


def _readings(text: pl.Series, name: str, style: Style) -> pl.Series:
    bound, numeral, rest = split_numeral(text)
    is_reading = ends_a_reading(rest)
    number = numbers_of(numeral.zip_with(is_reading, tidy(text)), text, name, style)
    is_bare = number.is_not_null() & (~is_reading | (bound.is_null() & (rest == "")))
    return pl.DataFrame({"number": number, "text": text.set(is_bare.fill_null(False), None)}).to_struct()


def _numbers(text: pl.Series, name: str, style: Style) -> pl.Series:
    number, words = _readings(text, name, style).struct.unnest()
    _refuse(words.is_not_null(), text, name, "not a number")
    return number


def _times(text: pl.Series, name: str, kind: Kind, style: Style) -> pl.DataFrame:
    """The cells as `on_one_clock` takes them."""
    elapsed = (
        _elapsed(text, name, style) if kind == "moment" else text.clear(len(text)).cast(pl.Duration("us"))
    )
    text = text.set(elapsed.is_not_null(), None)
    parts = split_times(text)
    order = style.date_order() if parts["needs_order"].any() else None
    times = join_times(parts, order)

    def cause(cell: str) -> str:
        if re.fullmatch(r"-?[\d.,:]+", cell) and cell.count(".") < 2:
            offsets = ', or, if it counts from ICU entry, set time_unit = "hours" or "minutes" for its table'
            return "a number where a date belongs. Save the column as dates, such as 2150-03-14 08:30:00" + (
                offsets * (kind == "moment")
            )
        if re.match(r"\d\d?[-/. ]\w+[-/. ]\d\d\b", cell):
            return "whose year has no century. Save the column with four-digit years"
        return "not a date or time such as 2150-03-14 08:30:00" + (
            f" (the file's date_order is {order})" if order else ""
        )

    _refuse(times.is_null() & text.is_not_null(), text, name, cause)
    if order is None:
        settle = 'Set date_order = "day_first" or "month_first" under [source]'
        _refuse(parts["needs_order"], text, name, f"whose day and month could be swapped. {settle}")
    return parts.select(
        wall=times.fill_null(elapsed + ORIGIN),
        utc_offset="utc_offset",
        is_dated=pl.col("is_dated") & elapsed.is_null(),
        is_elapsed=elapsed.is_not_null(),
    )


def _elapsed(text: pl.Series, name: str, style: Style) -> pl.Series:
    """The cells that count from entry: '1 days 02:00:00' and, given a `time_unit`, numbers and '26:00'."""
    days, hours, minutes, seconds = text.str.extract_groups(DURATION).struct.unnest()
    clock = hours.cast(float).abs() * 3600 + minutes.cast(float) * 60 + seconds.cast(float).fill_null(0)
    clock *= 1 - 2 * hours.str.starts_with("-").cast(float)
    total = days.cast(float) * 86400 + clock
    if unit := style.spelling.time_unit:
        total = total.fill_null(clock).fill_null(numbers_of(tidy(text), text, name, style) * SECONDS[unit])
    too_far = total.abs() > MAX_ELAPSED_YEARS * 365 * 86400
    _refuse(too_far, text, name, f"which is over {MAX_ELAPSED_YEARS} years from ICU entry. Check time_unit")
    return (total * 1e6).round().cast(pl.Int64).cast(pl.Duration("us"))


_PARSERS = {"integer": _integers, "number": _numbers, "reading": _readings}
