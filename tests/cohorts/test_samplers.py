"""Landmark and forecast cohorts, worked out by hand."""

import polars as pl
import pytest

from pipelines.checks import check_ahead, check_at_risk
from pipelines.cohorts import streams
from pipelines.database import connect
from pipelines.files import read_table
from tests.mimic_files import CODE_STATUS, GLUCOSE, HEART_RATE, SECOND, MimicFiles
from tests.studies import pave

SETTINGS = """\
cohorts = ["hospital_mortality-at24h", "mortality-at24h-within12h", "glucose-next2h-obs6h"]
[source]
kind = "mimic3"
path = "data"
[sampling]
forecasts_per_stay = 2
[training]
folds = 3
"""


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    files = MimicFiles()
    short = files.stay(hours=24 - SECOND)
    stays = {
        "short": short,
        "readmitted": files.stay(patient_of=short, entry=1000, hours=24),
        "readmitted again": files.stay(patient_of=short, entry=2000),
        "dies at the landmark": files.stay(hours=24, death=24),
        "dies at the horizon": files.stay(hours=36, death=36),
        "dies after the horizon": files.stay(hours=37, death=36 + SECOND),
        "dies on the ward": files.stay(death=200),
        "comfort": files.stay().chart(23, CODE_STATUS, "Comfort measures only"),
        "labs": files.stay(),
        "frequent": files.stay(),
    }
    # Labs are known an hour after the draw. 5 h is too early, and 20 h has no value from the 6 h before 18 h.
    for hour, value in ((2, 90), (5, 100), (7.5, 110), (10, 120), (20, 130)):
        stays["labs"].lab(hour, GLUCOSE, value)
    for hour in range(20):
        stays["frequent"].lab(hour, GLUCOSE, 100 + hour).chart(hour, HEART_RATE, 80)
    folder = tmp_path_factory.mktemp("samplers")
    files.write(folder / "data")
    (folder / "pave.toml").write_text(SETTINGS)
    result = pave("run", folder, "--until", "streams")
    assert result.code == 0, result.err
    return folder, stays


def samples_of(tiny, key):
    folder, stays = tiny
    names = {stay.stay_id: name for name, stay in stays.items()}
    samples = read_table(folder / "cohorts" / key / "samples.parquet")
    return samples.with_columns(name=pl.col("stay_id").replace_strict(names))


def test_a_landmark_takes_each_patients_first_stay_still_at_risk(tiny):
    samples = samples_of(tiny, "hospital_mortality-at24h")
    cases = {"dies at the horizon": 1, "dies after the horizon": 1, "dies on the ward": 1}
    assert dict(samples.select("name", "label").rows()) == {
        "readmitted": 0,
        "labs": 0,
        "frequent": 0,
        **cases,
    }
    assert samples.filter(name="readmitted")["prediction_time"].item() == tiny[1]["readmitted"].at(24)
    assert sorted(samples.select("fold", "label").rows()) == [
        (fold, label) for fold in range(3) for label in (0, 1)
    ]


def test_a_horizon_includes_its_end(tiny):
    labels = dict(samples_of(tiny, "mortality-at24h-within12h").select("name", "label").rows())
    assert (labels["dies at the horizon"], labels["dies after the horizon"]) == (1, 0)
    assert labels["dies on the ward"] == 0


def test_a_forecast_starts_from_the_last_value_that_was_known(tiny):
    samples, stay = samples_of(tiny, "glucose-next2h-obs6h"), tiny[1]["labs"]
    assert samples.filter(name="labs").select("prediction_time", "last_value", "label").rows() == [
        (stay.at(5.5), 90, 110),
        (stay.at(8), 100, 120),
    ]
    frequent = samples.filter(name="frequent")
    assert (frequent["label"] - frequent["last_value"]).to_list() == [3, 3]
    assert frequent["fold"].n_unique() == 1


def test_the_samplers_checks_can_fail(tiny):
    with connect(tiny[0] / "warehouse.duckdb") as connection:
        stays = connection.sql("FROM stays").pl()
    labels = read_table(tiny[0] / "labels" / "hospital_mortality.parquet")
    later = pl.col("prediction_time") + pl.duration(hours=12)
    landmark = samples_of(tiny, "hospital_mortality-at24h").with_columns(later)
    assert check_at_risk(landmark, stays, labels).startswith("2 samples")
    assert check_ahead(samples_of(tiny, "glucose-next2h-obs6h").with_columns(later), 2).startswith(
        "4 samples"
    )


def test_a_variable_that_was_never_measured_names_the_nearest(tiny):
    assert (
        "Did you mean 'glucose'"
        in pave("run", tiny[0], "--cohort", "glucos-next1h", "--until", "streams").err
    )


def test_a_sample_past_the_limit_is_refused(tiny, monkeypatch):
    monkeypatch.setattr(streams, "MAX_EVENTS", 10)
    result = pave("run", tiny[0], "--cohort", "mortality-at20h", "--until", "streams")
    assert "1 samples have more than 10 events" in result.err


def test_a_model_that_cannot_forecast_is_refused(tiny):
    result = pave("run", tiny[0], "--cohort", "glucose-next1h", "--model", "pave")
    assert "has a regression target" in result.err
