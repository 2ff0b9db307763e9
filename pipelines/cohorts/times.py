"""Times within a stay, as expressions on the columns of `stays` and of the labels."""

from datetime import timedelta

import polars as pl

_INSTANT = timedelta(microseconds=1)

# A patient who dies at a moment is not alive at it.
LAST_MOMENT = pl.min_horizontal("followup_end", pl.col("death_time") - _INSTANT)
# Only a recorded onset can be known by its day alone, so only those labels have an end to it.
LATEST_ONSET = pl.max_horizontal(pl.col("^onset(_latest)?$"))


def at_risk_until(is_case: pl.Expr) -> pl.Expr:
    return pl.min_horizontal(LAST_MOMENT, pl.when(is_case).then(pl.col("onset") - _INSTANT))


def hours_to(column: str) -> pl.Expr:
    return (pl.col(column) - pl.col("intime")).dt.total_microseconds() / 3.6e9
