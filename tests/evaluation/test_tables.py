from datetime import datetime, timedelta

import polars as pl
import pytest

from pipelines.evaluation import tables
from pipelines.files import csv_text

START = datetime(2100, 1, 1)
SAMPLES = pl.DataFrame(
    {
        "sample_id": range(4),
        "stay_id": list("abcd"),
        "subject_id": list("abcd"),
        "label": [1, 1, 0, 0],
        "age": [60, 80, 44, 64],
        "gender": ["F", "M", "F", "M"],
        "site": "A",
        "intime": START,
        "prediction_time": START + timedelta(hours=5),
        "events": [3, 1, 1, 1],
    }
)


def test_balance_is_in_pooled_standard_deviations():
    rows = tables.case_control_balance(SAMPLES).rows_by_key("trait", unique=True)
    assert rows["Age"] == pytest.approx((70, 54, 16 / 200**0.5))
    assert rows["Female"] == (0.5, 0.5, 0)
    assert rows["Hours from entry to prediction"] == (5, 5, 0)


def test_unmatched_cases_leave_out_those_lost_for_other_reasons():
    stays = SAMPLES.with_columns(followup_end=START + timedelta(hours=99)).drop("label")
    onsets = [START + timedelta(hours=hours) for hours in (20, 8, 90, 2)]
    labels = pl.DataFrame({"stay_id": list("abcd"), "outcome": True, "onset": onsets})
    rows = tables.lost_case_balance(stays, labels, SAMPLES[:2], SAMPLES[:1], 4).rows_by_key(
        "trait", unique=True
    )
    assert rows["Count"][:2] == (1, 1)
    assert rows["Hours from entry to onset"][:2] == (20, 90)


def test_a_variable_is_summarised_by_each_samples_mean():
    events = pl.LazyFrame({"sample_id": [0, 0, 0, 1, 2], "variable": "x", "value": [1.0, 2, 3, 10, 7]})
    summary = tables.variable_summary(tables.with_groups(SAMPLES, {"classes": ["control", "case"]}), events)
    columns = summary.select("group", "share_measured", "events_per_sample", "median")
    assert columns.rows() == [("case", 1, 2, 6), ("control", 0.5, 0.5, 7)]


def test_subgroups_skip_what_everyone_shares():
    members = tables.subgroup_members(SAMPLES)
    assert members["Age", "45 to 64"] == [0, 3]
    assert {attribute for attribute, _ in members} == {"Gender", "Age"}


def test_a_formula_stays_text_in_a_spreadsheet():
    assert (
        csv_text(pl.DataFrame({"name": ["=1+1", "007"], "effect": [-1, 2]}))
        == "name,effect\n'=1+1,-1\n007,2\n"
    )
