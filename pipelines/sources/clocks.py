"""Bring times to one clock that never runs backwards, and keep what tells a date from midnight."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import polars as pl
import pyarrow as pa

from pipelines.errors import BadRowError
from pipelines.progress import console
from pipelines.sources.style import Style

TIME = pa.timestamp("us")
MOMENT = pa.struct(
    {
        "time": TIME,
        "utc_offset": pa.int16(),  # minutes; null while the cell's zone is unknown
        "day_hours": pa.int8(),  # at midnight alone: the length of the day that begins
        "is_dated": pa.bool_(),  # the cell has no time of day
        "is_elapsed": pa.bool_(),  # an offset from entry, counted from ORIGIN
    }
)
ORIGIN = datetime(2000, 1, 1)
_DAY = 24 * 3600 * 1_000_000


def on_one_clock(cells: pl.DataFrame, name: str, style: Style) -> pl.DataFrame:
    """From `wall` times as written, with their `utc_offset`, `is_dated` and `is_elapsed`, to a MOMENT's fields.

    The clock is the standard time of `time_zone`, or else UTC for times with an offset.
    """
    wall, offset, is_elapsed = pl.col("wall"), pl.col("utc_offset"), pl.col("is_elapsed")
    time = wall - pl.duration(minutes=offset.fill_null(0)) if cells["utc_offset"].count() else wall
    day_hours: pl.Expr = pl.when(_is_midnight(wall)).then(24)
    if zone := style.spelling.time_zone:
        _mention_clock_changes(cells.filter(offset.is_null(), ~is_elapsed)["wall"], zone, name, style)
        utc = pl.when(offset.is_null()).then(_to_utc(wall, zone)).otherwise(time)
        local = utc.dt.replace_time_zone("UTC").dt.convert_time_zone(zone).dt.replace_time_zone(None)
        length = (_to_utc(local + timedelta(days=1), zone) - utc).dt.total_hours()
        day_hours = pl.when(_is_midnight(local)).then(length).otherwise(day_hours)
        time, offset = pl.when(is_elapsed).then(wall).otherwise(utc + _standard_offset(zone)), pl.lit(0)
    else:
        _refuse_mixed_clocks(cells, name, style)
    return cells.select(
        time=time,
        utc_offset=offset.cast(pl.Int16),
        day_hours=pl.when(~is_elapsed).then(day_hours).cast(pl.Int8),
        is_dated="is_dated",
        is_elapsed="is_elapsed",
    )


def _is_midnight(time: pl.Expr) -> pl.Expr:
    return time.to_physical() % _DAY == 0


def _standard_offset(zone: str) -> timedelta:
    """Of one fixed year, so that a zone's own history cannot move the clock either."""
    return min(ZoneInfo(zone).utcoffset(datetime(2025, month, 1)) or timedelta() for month in (1, 7))


def _to_utc(wall: pl.Expr, zone: str) -> pl.Expr:
    """An hour that the clock repeats is its later one, and one that it skips is the moment of the change."""
    zoned = (
        each.dt.replace_time_zone(zone, ambiguous="latest", non_existent="null")
        for each in (wall, wall.dt.truncate("1h") + timedelta(hours=1))
    )
    return pl.coalesce(zoned).dt.convert_time_zone("UTC").dt.replace_time_zone(None)


def _mention_clock_changes(wall: pl.Series, zone: str, name: str, style: Style) -> None:
    if wall.dt.replace_time_zone(zone, ambiguous="null", non_existent="null").count() < wall.count():
        console.print(
            f"{style.file_name}: column {name} has times in an hour that {zone} repeats or skips. "
            "Each is taken at its latest."
        )


def _refuse_mixed_clocks(cells: pl.DataFrame, name: str, style: Style) -> None:
    """Times with an offset can meet those without one only in a stated zone. A bare date is on no clock."""
    clocks, has_offset = style.spelling.clocks, pl.col("utc_offset").is_not_null()
    kinds = {True: has_offset & pl.col("wall").is_not_null()}
    if False not in clocks:
        kinds[False] = ~has_offset & ~pl.col("is_elapsed") & ~_is_midnight(pl.col("wall"))
    for with_offset, kind in kinds.items():
        for index in cells.select(kind).to_series().arg_true().head(1):
            clocks.setdefault(with_offset, f"column {name} of {style.file_name}")
            if len(clocks) > 1:
                raise BadRowError(
                    index,
                    f"{clocks[True]} has times with an offset from UTC, and {clocks[False]} has times without "
                    'one. Name the zone of the latter under [source], such as time_zone = "Europe/Berlin"',
                )
