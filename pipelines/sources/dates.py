"""Dates and times as people write them, with or without an offset from UTC."""

import polars as pl

from pipelines.sources.spelling import DateOrder

_MONTHS = ("january february march april may june july august september october november december").split()  # noqa: SIM905
_MONTH_NUMBERS = {name[:end]: str(n) for n, name in enumerate(_MONTHS, start=1) for end in (3, 4, 9)}
_SEPARATED = {
    r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? ": "",
    r"^([12]\d{3})(\d\d)(\d\d)(?:[t ]?(\d\d):?(\d\d):?(\d\d))": "$1-$2-$3 $4:$5:$6",
    r"^([12]\d{3})(\d\d)(\d\d)\b": "$1-$2-$3",
    r"^(\d\d?)([a-z]{3})(\d{4})": "$1 $2 $3",
}
_PARTS = (
    r"^(?<a>\d{1,4}|[a-z]{3,9})[-/. ]+(?<b>\d\d?|[a-z]{3,9})[-/., ]+(?<c>\d{1,4})"
    r"(?:[t ,:]+(?<hour>\d\d?):(?<minute>[0-5]\d)(?::(?<second>[0-5]\d)(?:[.,](?<fraction>\d+))?)?"
    r" ?(?<half>[ap]m)? ?(?<utc>z|utc|gmt)?(?:(?<east>[+-]\d\d):?(?<east_minutes>[0-5]\d)?)?)?$"
)


def split_times(text: pl.Series) -> pl.DataFrame:
    """Each cell's parts. `a`, `b` and `c` are those of its date, as they come."""
    text = text.str.normalize("NFKC").str.to_lowercase()
    for pattern, separated in _SEPARATED.items():
        text = text.str.replace(pattern, separated)
    a, b = _number("a"), _number("b")
    sign = pl.when(pl.col("east").str.starts_with("-")).then(-1).otherwise(1)
    east = _number("east").fill_null(0) * 60 + sign * _number("east_minutes").fill_null(0)
    return (
        text.str.extract_groups(_PARTS)
        .struct.unnest()
        .with_columns(
            utc_offset=pl.when(pl.col("utc").is_not_null() | pl.col("east").is_not_null()).then(east),
            is_dated=pl.col("hour").is_null(),
            needs_order=((a <= 31) & (a != b) & (pl.col("c").str.len_bytes() == 4)).fill_null(False),
        )
    )


def orders_shown(parts: pl.DataFrame) -> set[DateOrder]:
    """The orders of the dates that can be read in one way only."""
    a, b = parts.filter("needs_order").select(_number("a"), _number("b"))
    shown: dict[DateOrder, pl.Series] = {
        "day_first": (a > 12) & (b <= 12),
        "month_first": (b > 12) & (a <= 12),
    }
    return {order for order, cells in shown.items() if cells.any()}


def join_times(parts: pl.DataFrame, order: DateOrder | None) -> pl.Series:
    """Each time on the clock that it was written by. Null for what is no time."""
    a, b, c = (pl.col(name).replace(_MONTH_NUMBERS) for name in "abc")
    month_first = _number("a").is_null() | (pl.col("needs_order") & (order == "month_first"))
    date = (
        pl.when(pl.col("a").str.contains(r"^\d{4}$"))
        .then(pl.concat_str(a, b, c, separator="-"))
        .when(c.str.len_bytes() == 4)
        .then(pl.concat_str(c, pl.when(month_first).then(a + "-" + b).otherwise(b + "-" + a), separator="-"))
    )
    hour, minute, second = (_number(name).fill_null(0) for name in ("hour", "minute", "second"))
    hour = (
        pl.when(pl.col("half").is_null() & (hour * 3600 + minute * 60 + second <= 24 * 3600))
        .then(hour)
        .when(hour.is_between(1, 12))
        .then(hour % 12 + 12 * (pl.col("half") == "pm").cast(pl.Int64))
    )
    fraction = pl.col("fraction").str.pad_end(6, "0").str.head(6).cast(pl.Int64).fill_null(0)
    since_midnight = ((hour * 60 + minute) * 60 + second) * 1_000_000 + fraction
    midnight = date.str.to_date("%Y-%m-%d", strict=False).cast(pl.Datetime("us"))
    return parts.select(midnight + pl.duration(microseconds=since_midnight, time_unit="us")).to_series()


def _number(part: str) -> pl.Expr:
    return pl.col(part).cast(pl.Int64, strict=False)
