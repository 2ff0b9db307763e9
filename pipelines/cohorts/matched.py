"""One window of a task's matched sets."""

from datetime import timedelta
from itertools import pairwise

import polars as pl

from pipelines.cohorts.attrition import Attrition
from pipelines.cohorts.settings import Matching

ONSET_BINS = (0, 6, 12, 24, 48, 96, 168)


def hold_off(sets: pl.DataFrame, hours: int, settings: Matching, attrition: Attrition) -> pl.DataFrame:
    samples = sets.with_columns(prediction_time=pl.col("index_time") - timedelta(hours=hours))
    earliest = pl.col("intime") + timedelta(hours=settings.min_history_hours)
    return attrition.record(
        f"At least {settings.min_history_hours:g} h in the ICU before the {hours} h hold-off",
        samples.filter(pl.col("prediction_time") >= earliest),
    )


def keep_whole_sets(samples: pl.DataFrame, settings: Matching, attrition: Attrition) -> pl.DataFrame:
    has_case = pl.col("label").sum().over("set_id") == 1
    has_controls = (pl.col("label") == 0).sum().over("set_id") >= settings.min_controls
    return attrition.record(
        "Set still has its case and enough controls", samples.filter(has_case & has_controls)
    )


def retention(
    stays: pl.DataFrame, labels: pl.DataFrame, sets: pl.DataFrame, samples: pl.DataFrame
) -> pl.DataFrame:
    """How many of the stays with the outcome were matched, and how many kept, by hours from entry to onset."""
    hours = (pl.col("onset") - pl.col("intime")).dt.total_microseconds() / 3.6e9
    cases = (
        labels.filter("outcome")
        .select("stay_id", "onset")
        .join(stays.select("stay_id", "intime"), on="stay_id")
        .select(
            hours=hours,
            matched=pl.col("stay_id").is_in(sets.filter(label=1)["stay_id"].implode()),
            kept=pl.col("stay_id").is_in(samples.filter(label=1)["stay_id"].implode()),
        )
    )
    bins = {
        f"{start} to {end} h": pl.col("hours").clip(0).is_between(start, end, closed="left")
        for start, end in pairwise(ONSET_BINS)
    }
    bins[f"{ONSET_BINS[-1]} h or more"] = pl.col("hours") >= ONSET_BINS[-1]
    bins["All"] = pl.lit(True)
    return pl.concat(
        cases.filter(within).select(pl.len().alias("cases"), pl.sum("matched", "kept"), onset=pl.lit(name))
        for name, within in bins.items()
    ).select(
        "onset", "cases", "matched", "kept", share_kept=(pl.col("kept") / pl.col("cases")).fill_nan(None)
    )
