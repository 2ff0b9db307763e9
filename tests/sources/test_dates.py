"""A date is not midnight, and the clock never runs backwards."""

from datetime import datetime, timedelta

import polars as pl
import pytest

from pipelines.labels.build import build_labels
from pipelines.labels.settings import LabelSettings
from tests.mimic_files import query
from tests.own_tables import warehouse_of
from tests.ward import SOURCES, Ward, at, day, inputs_of, run, samples_of

BOTH = pytest.mark.parametrize("kind", SOURCES)


def known(warehouse, variable="drug"):
    rows = query(warehouse, "SELECT available_time FROM events WHERE variable = ? ORDER BY time", variable)
    return [time for (time,) in rows]


def label(warehouse, task, rule, **settings):
    return build_labels(warehouse, task, rule, LabelSettings(**settings)).table.row(0, named=True)


def test_a_cell_with_no_time_of_day_is_dated_whatever_the_others_hold(tmp_path):
    ward = Ward(3).add(0, day(0, 1), "drug").add(1, at(1, 24), "drug")
    for hour in range(9, 20):
        ward.add(2, at(2, hour), "drug")
    assert known(ward.warehouse(tmp_path))[:3] == [at(0, 48), at(1, 24), at(2, 9)]


@BOTH
@pytest.mark.parametrize(("midnights", "hour"), [(9, 48), (1, 24)])
def test_midnight_is_a_date_where_nearly_all_times_are(tmp_path, kind, midnights, hour):
    ward = Ward(10).add(9, at(9, 15), "drug")
    for n in range(midnights):
        ward.add(n, at(n, 24), "drug")
    times = known(ward.warehouse(tmp_path, kind=kind))
    assert (times[0], times[-1]) == (at(0, hour), at(9, 15))


@BOTH
def test_a_date_on_the_day_of_entry_is_kept(tmp_path, kind):
    assert known(Ward(1).add(0, day(0), "drug").warehouse(tmp_path, kind=kind)) == [at(0, 24)]


@pytest.mark.parametrize(
    ("time", "available", "expected"),
    [(at(0, 9), day(0), at(0, 24)), (at(0, 9), at(0, 24), at(0, 48)), (day(0, 1), at(0, 30), at(0, 30))],
)
def test_availability_can_be_a_date_too(tmp_path, time, available, expected):
    assert known(Ward(1).add(0, time, "drug", available_time=available).warehouse(tmp_path)) == [expected]


@pytest.mark.parametrize("cell", ["2031-05-02", "2031-05-02 00:00:00-05:00"])
def test_a_day_ends_on_the_wards_own_clock(tmp_path, cell):
    ward = Ward(1)
    for row in (*ward.stays, *ward.events, *ward.outcomes):
        row |= {name: f"{time}-05:00" for name, time in row.items() if isinstance(time, datetime)}
    assert known(ward.add(0, cell, "drug").warehouse(tmp_path)) == [at(0, 48 + 5)]


def test_parquet_dates_are_dates(tmp_path):
    folder = Ward(1).write(tmp_path)
    pl.DataFrame(
        {"stay_id": "s0", "time": [day(0, 1)], "variable": "heart_rate", "value": 200}
    ).write_parquet(folder / "events_2.parquet")
    assert at(0, 48) in known(warehouse_of(folder, "tables", SOURCES["tables"]), "heart_rate")


def test_time_runs_on_through_a_clock_change(tmp_path):
    ward = Ward(1)
    ward.stays[0] |= {"intime": "2031-10-25 20:00", "outtime": "2031-10-27 08:00"}
    ward.events, ward.outcomes = [], [{"stay_id": "s0", "onset": "2031-10-27 07:00"}]
    for value, time in enumerate(("01:50", "02:40+02:00", "02:05+01:00", "02:40+01:00", "03:10"), start=70):
        ward.add(0, f"2031-10-26 {time}", "heart_rate", value)
    warehouse = ward.add(0, "2031-10-26", "drug").warehouse(tmp_path, 'time_zone = "Europe/Paris"')
    rows = query(warehouse, "SELECT value, time FROM events WHERE value NOTNULL ORDER BY time")
    assert [(value, (time - rows[0][1]).seconds // 60) for value, time in rows] == [
        (70, 0), (71, 50), (72, 75), (73, 110), (74, 140),
    ]  # fmt: skip
    assert query(warehouse, "SELECT outtime - intime FROM stays") == [(timedelta(hours=37),)]
    assert query(warehouse, "SELECT available_time - time FROM events WHERE value ISNULL") == [
        (timedelta(hours=25),)
    ]


@BOTH
@pytest.mark.parametrize("onset", [day(0, 1), at(0, 24)])
def test_a_dated_onset_is_imprecise_and_counts(tmp_path, kind, onset):
    ward = Ward(1)
    ward.outcomes[0]["onset"] = onset
    warehouse = ward.warehouse(tmp_path, kind=kind)
    found = label(warehouse, "sepsis", "recorded")
    assert [found[name] for name in ("outcome", "onset", "onset_latest", "onset_precise")] == [
        True, at(0, 24), at(0, 46), False,
    ]  # fmt: skip
    assert build_labels(
        warehouse, "sepsis", "recorded", LabelSettings(precise_onsets_only=True)
    ).table.is_empty()


def test_an_offset_from_entry_is_never_a_date(tmp_path):
    ward = Ward(1)
    ward.outcomes[0]["onset"], ward.events = 16, []
    warehouse = ward.add(0, 16, "drug").warehouse(
        tmp_path, 'outcomes.time_unit = "hours"\nevents.time_unit = "hours"'
    )
    assert known(warehouse) == [at(0, 24)]
    assert label(warehouse, "sepsis", "recorded")["onset_precise"]


def test_a_landmark_keeps_a_case_dated_on_its_day_and_matching_looks_before_that_day(tmp_path):
    ward = Ward(12)
    for n, row in zip(ward.cases, ward.outcomes, strict=True):
        row["onset"] = day(n, 1)
    more = "matching = { age_caliper = 90, min_controls = 1, controls = 1 }"
    run(landmark := ward.study(tmp_path / "landmark", cohort="sepsis-at20h"))
    assert samples_of(landmark, "sepsis-at20h")["label"].sum() == 4
    run(matched := ward.study(tmp_path / "matched", more=more, cohort="sepsis-2h"))
    assert set(inputs_of(matched, "sepsis-2h").filter(label=1)["prediction_time"].dt.hour()) == {22}


@BOTH
@pytest.mark.parametrize(
    ("exit", "expected"), [(at(0, 46), at(0, 46)), (at(0, 50), at(0, 40)), (at(0, 24), at(0, 40))]
)
def test_a_dated_death_counts_and_keeps_its_days_events(tmp_path, kind, exit, expected):
    ward = Ward(1)
    ward.stays[0] |= {"death_time": day(0, 1), "outtime": exit}
    warehouse = ward.warehouse(tmp_path, kind=kind)
    found = label(warehouse, "mortality", "mortality")
    assert (found["outcome"], found["onset_precise"]) == (True, False)
    # In MEDS the code of the onset, at 20:00, is a sign of life too.
    assert found["onset"] == (max(expected, at(0, 44)) if kind == "meds" else expected)
    assert len(known(warehouse, "heart_rate")) == 6


def test_a_dated_exit_keeps_its_days_events_and_death(tmp_path):
    ward = Ward(1)
    ward.stays[0] |= {"outtime": day(0, 1), "death_time": at(0, 45)}
    warehouse = ward.warehouse(tmp_path)
    assert label(warehouse, "mortality", "mortality")["onset"] == at(0, 45)
    assert len(known(warehouse, "heart_rate")) == 6
