from datetime import datetime, timedelta

import polars as pl
import pytest

from pipelines.evaluation.replay import alert_table, choose_stays, hourly_samples

START = datetime(2100, 1, 1)


def at(hours):
    return None if hours is None else START + timedelta(hours=hours)


def stays(*onsets, hours=30):
    return pl.DataFrame(
        {
            "stay_id": [f"s{n:03}" for n in range(len(onsets))],
            "subject_id": [f"p{n:03}" for n in range(len(onsets))],
            "intime": START,
            "followup_end": at(hours),
            "death_time": pl.Series([None] * len(onsets), dtype=pl.Datetime),
            "outcome": [onset is not None for onset in onsets],
            "onset": pl.Series([at(onset) for onset in onsets], dtype=pl.Datetime),
        }
    )


def cohort(**folds):
    return pl.DataFrame(list(folds.items()), schema={"subject_id": pl.String, "fold": pl.Int32}, orient="row")


def test_hours_run_from_the_minimum_history_to_before_the_onset():
    chosen = choose_stays(stays(7, None, 3, hours=8), cohort(), 3, {0, 1, 2}, 10, history=4, seed=0)
    hours = hourly_samples(chosen, 4).group_by("stay_id").agg(pl.col("prediction_time").dt.hour())
    assert dict(hours.rows()) == {"s000": [4, 5, 6], "s001": [4, 5, 6, 7, 8]}


def test_weights_restore_the_share_of_cases():
    chosen = choose_stays(stays(*[10] * 8, *[None] * 92), cohort(), 3, {0, 1, 2}, 8, history=4, seed=0)
    assert sorted(chosen.select("outcome", "weight").rows()) == [(False, 23)] * 4 + [(True, 2)] * 4


def test_a_patient_is_replayed_only_by_a_round_that_tested_its_fold():
    chosen = choose_stays(stays(*[10] * 30), cohort(p000=0, p001=2), 3, {0}, 60, history=4, seed=0)
    assert "p000" in chosen["subject_id"] and "p001" not in chosen["subject_id"]
    assert set(chosen["fold"]) == {0} and 4 < chosen.height < 17


def test_alerts_worked_out_by_hand():
    # With a 10 h window and a 6 h snooze: the first case alerts at 2 h (false), 12 h and 18 h.
    high = {"caught": (2, 3, 12, 13, 18), "missed": (), "well": (0, 5, 6)}
    rows = [
        (
            name,
            1 if name != "well" else 2,
            name != "well",
            at(20 if name != "well" else None),
            at(hour),
            score,
        )
        for name, hours in high.items()
        for hour in range(20)
        for score in [0.55 if hour in hours else 0.01]
    ]
    hours = pl.DataFrame(
        rows, ["stay_id", "weight", "outcome", "onset", "prediction_time", "score"], orient="row"
    )
    table = alert_table(hours, window_hours=10, snooze_hours=6)
    assert table.filter(threshold=0.5).row(0)[1:] == pytest.approx((1 / 2, 8, 2 / 7, 5 / 80 * 24))
    assert table.filter(threshold=0.6).row(0)[1:] == (0, None, None, 0)
