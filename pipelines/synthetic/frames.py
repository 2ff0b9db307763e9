"""Small steps that every generated table shares."""

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

STAY_KEYS = ["SUBJECT_ID", "HADM_ID", "ICUSTAY_ID"]


def repeat(frame: pl.DataFrame, counts: ArrayLike) -> pl.DataFrame:
    """Each row as many times as its count, with the copies numbered from 0 in `step`."""
    copies = np.broadcast_to(np.asarray(counts, dtype=np.int64), frame.height)
    rows = np.repeat(np.arange(frame.height), copies)
    first_copy = np.cumsum(copies) - copies
    return frame[rows].with_columns(step=np.arange(len(rows)) - first_copy[rows])


def some(frame: pl.DataFrame, share: float, rng: np.random.Generator) -> pl.DataFrame:
    """About `share` of the rows, in their order."""
    return frame.filter(rng.random(frame.height) < share)


def chance(frame: pl.DataFrame, share: float, rng: np.random.Generator) -> pl.Expr:
    """True in about `share` of the frame's rows."""
    return pl.lit(pl.Series(rng.random(frame.height) < share))


def uniform(frame: pl.DataFrame, low: float, high: float, rng: np.random.Generator) -> pl.Expr:
    """One uniform draw for each of the frame's rows."""
    return pl.lit(pl.Series(rng.uniform(low, high, frame.height)))


def choose(options: list[str], count: int, rng: np.random.Generator) -> pl.Series:
    """`count` draws from equally likely options."""
    return pl.Series(options).gather(rng.integers(len(options), size=count))


def shifted(time: str, hours: pl.Expr) -> pl.Expr:
    """A time column plus some hours, cut to the minute as in a chart."""
    offset = pl.duration(seconds=(hours * 3600).cast(pl.Int64), time_unit="ms")
    return (pl.col(time) + offset).dt.truncate("1m")


def as_text(number: pl.Expr) -> pl.Expr:
    """A number as MIMIC-III writes it in VALUE: 80, not 80.0."""
    return number.cast(pl.String).str.strip_suffix(".0")
