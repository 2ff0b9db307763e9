"""Bedside replay: unmatched stays, scored every hour, and the alerts that each threshold would have raised."""

from datetime import timedelta

import numpy as np
import polars as pl

from pipelines.cohorts.times import at_risk_until, hours_to

THRESHOLDS = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)


def choose_stays(
    stays: pl.DataFrame,
    samples: pl.DataFrame,
    folds: int,
    tested: set[int],
    count: int,
    history: float,
    seed: int,
) -> pl.DataFrame:
    """Up to `count` of the labelled `stays`, half of them cases, each with a `fold` that some round never saw.

    `weight` is how many stays each stands for, which restores the true share of cases.
    """
    rng = np.random.default_rng(seed)
    until = at_risk_until(pl.col("outcome"))
    stays = stays.filter(~pl.col("outcome") | pl.col("onset").is_not_null()).with_columns(at_risk_until=until)
    stays = stays.filter(hours_to("at_risk_until") >= history).sort("subject_id", "intime", "stay_id")
    # Patients outside the cohort get a fold too: leaving out untested folds then favours neither kind.
    patients = stays.select("subject_id").unique(maintain_order=True)
    patients = patients.with_columns(drawn=rng.integers(folds, size=patients.height))
    patients = patients.join(samples.select("subject_id", "fold").unique(), on="subject_id", how="left")
    stays = stays.join(patients, on="subject_id", maintain_order="left").with_columns(
        fold=pl.coalesce("fold", "drawn")
    )
    stays = stays.filter(pl.col("fold").is_in(tested))
    stays = stays[rng.permutation(stays.height)].with_columns(population=pl.len().over("outcome"))
    chosen = stays.filter(pl.int_range(pl.len()).over("outcome") < count // 2)
    return chosen.with_columns(weight=pl.col("population") / pl.len().over("outcome")).sort("stay_id")


def hourly_samples(stays: pl.DataFrame, history: float) -> pl.DataFrame:
    """A sample for each hour at risk, from the minimum history to just before the onset."""
    hours = pl.datetime_ranges(pl.col("intime") + timedelta(hours=history), "at_risk_until", "1h")
    return (
        stays.with_columns(prediction_time=hours)
        .explode("prediction_time")
        .with_columns(sample_id=pl.int_range(pl.len()), label=pl.col("outcome").cast(pl.Int32))
    )


def alert_table(hours: pl.DataFrame, window_hours: float, snooze_hours: float) -> pl.DataFrame:
    """What each threshold gives on `hours`: stay_id, weight, outcome, onset, prediction_time and score.

    An alert is true within `window_hours` before an onset. After one, the stay is silent for `snooze_hours`.
    """
    hours = hours.sort("stay_id", "prediction_time").with_columns(
        lead=pl.when("outcome").then(pl.col("onset") - pl.col("prediction_time")).dt.total_seconds() / 3600
    )
    cases = hours.filter("outcome").unique("stay_id")["weight"].sum()
    rows = []
    for threshold in THRESHOLDS:
        alerts = _after_snoozing(hours.filter(pl.col("score") >= threshold), timedelta(hours=snooze_hours))
        true = alerts.filter(pl.col("lead") <= window_hours)
        caught = true.group_by("stay_id").agg(pl.max("lead"), pl.first("weight"))
        raised, right = (float(part["weight"].sum()) for part in (alerts, true))
        rows.append(
            {
                "threshold": threshold,
                "share_caught": float(caught["weight"].sum()) / float(cases) if cases else None,
                "median_lead_hours": caught["lead"].median(),
                "precision": right / raised if raised else None,
                "false_alerts_per_day": (raised - right) / float(hours["weight"].sum()) * 24
                if hours.height
                else None,
            }
        )
    return pl.DataFrame(rows).cast(pl.Float64)


def _after_snoozing(high: pl.DataFrame, snooze: timedelta) -> pl.DataFrame:
    sounded, last_stay, last_time = [], None, None
    for stay, time in high.select("stay_id", "prediction_time").iter_rows():
        sounded.append(stay != last_stay or time - last_time >= snooze)
        if sounded[-1]:
            last_stay, last_time = stay, time
    return high.filter(pl.Series(sounded, dtype=pl.Boolean))
