"""A study small enough to work out by hand, and what a window may never see."""

from datetime import datetime, timedelta

import duckdb
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipelines.cohorts.streams import cut_streams
from pipelines.files import read_table
from tests.mimic_files import CODE_STATUS, GLUCOSE, HEART_RATE, SECOND, VANCOMYCIN, WBC, MimicFiles
from tests.mimic_files import RESPIRATORY_RATE as BREATHING
from tests.studies import pave

SETTINGS = """\
cohorts = ["mortality-10h-obs12h", "sepsis2-6h"]
[source]
kind = "mimic3"
path = "data"
[matching]
min_controls = 2
"""


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    files = MimicFiles()
    case = files.stay(hours=30, death=30)
    for hour, rate in ((8 - SECOND, 70), (8, 71), (20, 72), (20 + SECOND, 73)):
        case.chart(hour, HEART_RATE, rate)
    case.lab(19, GLUCOSE, 100).lab(19.5, GLUCOSE, 200).lab(10, WBC, 9)
    plain = files.stay(entry=100).chart(15, HEART_RATE, 81)
    limited = files.stay(entry=200).chart(16, HEART_RATE, 82)
    limited.chart(12, CODE_STATUS, "DNR / DNI").chart(21, CODE_STATUS, "Comfort measures only")
    files.stay().chart(17, HEART_RATE, 83).chart(20, CODE_STATUS, "Comfort measures only")
    files.stay(death=200).chart(17, HEART_RATE, 84)  # Dies on the ward: neither case nor control.
    files.stay(hours=29)  # Has left by the index time.
    files.stay(age=17)
    files.stay(age=80, hours=30, death=30)  # No event in the window, so its set goes.
    files.stay(age=85, hours=30, death=30)  # Nobody of its age.
    files.stay(age=70, hours=14 - SECOND, death=14 - SECOND)  # A second short of the minimum history.
    files.stay(age=40, hours=3, death=3)
    for age in (70, 70, 80, 80):
        files.stay(age=age).chart(15, HEART_RATE, 85)

    septic = (
        files.stay(age=50).culture(10).dose(11, VANCOMYCIN).chart(20, HEART_RATE, 95).chart(20, BREATHING, 25)
    )
    inflamed = files.stay(age=50).chart(14, HEART_RATE, 95).chart(14, BREATHING, 25)
    later = files.stay(age=50).chart(15, HEART_RATE, 95).chart(15, BREATHING, 25).culture(15).dose(15)
    later.chart(15, HEART_RATE, 60).chart(15, HEART_RATE, 60)  # The median is normal.

    folder = tmp_path_factory.mktemp("tiny")
    files.write(folder / "data")
    (folder / "pave.toml").write_text(SETTINGS)
    result = pave("run", folder, "--until", "streams")
    assert result.code == 0, result.err
    return folder / "cohorts", (case, plain, limited), (septic, inflamed, later)


def test_the_whole_cohort(tiny):
    cohorts, (case, plain, limited), _ = tiny
    samples = read_table(cohorts / "mortality-10h-obs12h" / "samples.parquet").sort("stay_id")
    assert samples.select(
        "stay_id", "label", "index_time", "prediction_time", "do_not_resuscitate"
    ).rows() == [
        (case.stay_id, 1, case.at(30), case.at(20), False),
        (plain.stay_id, 0, plain.at(30), plain.at(20), False),
        (limited.stay_id, 0, limited.at(30), limited.at(20), True),
    ]
    events = read_table(cohorts / "mortality-10h-obs12h" / "events.parquet")
    assert events.equals(events.sort("sample_id", "time"))
    events = events.join(samples, on="sample_id").sort("stay_id", "time")
    assert events.select("stay_id", "time", "variable", "value").rows() == [
        (case.stay_id, case.at(8), "heart_rate", 71),
        (case.stay_id, case.at(19), "glucose", 100),
        (case.stay_id, case.at(20), "heart_rate", 72),
        (plain.stay_id, plain.at(15), "heart_rate", 81),
        (limited.stay_id, limited.at(16), "heart_rate", 82),
    ]


def test_every_stay_that_is_left_out_is_counted(tiny):
    attrition = read_table(tiny[0] / "mortality-10h-obs12h" / "attrition.csv")
    assert attrition["left"][0] == 18
    assert attrition.filter(pl.col("dropped") > 0).select("step", "left", "cases_left").rows()[-8:] == [
        ("Any onset is known, and over 4 h after ICU entry", 16, 4),
        ("A control has no outcome in any stay", 15, 4),
        ("Case found at least 2 matching controls", 14, 3),
        ("A case, or drawn as a control", 10, 3),
        ("At least 4 h in the ICU before the 10 h hold-off", 7, 2),
        ("Not on comfort measures at the prediction time", 6, 2),
        ("At least one event in the window", 5, 1),
        ("Set still has its case and enough controls", 3, 1),
    ]
    retention = read_table(tiny[0] / "mortality-10h-obs12h" / "retention.csv")
    assert retention.filter(pl.col("cases") > 0).drop("share_kept").rows() == [
        ("0 to 6 h", 1, 0, 0),
        ("12 to 24 h", 1, 1, 0),
        ("24 to 48 h", 3, 2, 1),
        ("All", 5, 3, 1),
    ]


def test_sepsis_flags_hold_only_what_was_known_at_the_prediction_time(tiny):
    cohorts, _, (septic, inflamed, later) = tiny
    samples = read_table(cohorts / "sepsis2-6h" / "samples.parquet").sort("stay_id")
    assert samples.select(
        "stay_id", "label", "prediction_time", "infection_suspected", "sirs_met"
    ).rows() == [
        (septic.stay_id, 1, septic.at(14), True, False),
        (inflamed.stay_id, 0, inflamed.at(14), False, True),
        (later.stay_id, 0, later.at(14), False, False),
    ]


NOW = datetime(2100, 1, 2)


def measurements(earliest, latest):
    """Stay, minutes from the prediction time to its availability, its delay, variable and value."""
    parts = (
        st.sampled_from("ab"),
        st.integers(earliest, latest),
        st.sampled_from([0, 60]),
        st.sampled_from("xy"),
    )
    return st.lists(
        st.tuples(*parts, st.floats(0, 9)), max_size=20, unique_by=lambda r: (r[0], r[1] - r[2], r[3])
    )


def inputs(rows):
    columns = {"stay_id": pl.String, "time": pl.Datetime, "available_time": pl.Datetime}
    events = pl.DataFrame(
        [
            (s, NOW + timedelta(minutes=at - delay), NOW + timedelta(minutes=at), *rest)
            for s, at, delay, *rest in rows
        ],
        schema=columns | {"variable": pl.String, "value": pl.Float64},
        orient="row",
    )
    samples = pl.DataFrame({"sample_id": [0, 1], "stay_id": ["a", "b"], "prediction_time": [NOW, NOW]})
    with duckdb.connect() as connection:
        connection.register("events", events.to_arrow())
        cut_streams(connection, samples, 4, ["x", "y"])
        return connection.sql("FROM streams").fetchall()


@settings(max_examples=25, deadline=None, derandomize=True)
@given(measurements(-180, 0), measurements(1, 90), st.randoms())
def test_nothing_that_arrives_after_the_prediction_time_changes_an_input(past, future, random):
    expected = inputs(past)
    assert len(expected) == len(past)
    assert inputs(random.sample(past + future, len(past) + len(future))) == expected
