import gzip
import shutil
from io import BytesIO

import polars as pl
import pytest

from pave_model import Dataset, load
from pipelines.files import read_table
from pipelines.scoring.predict import predict
from pipelines.study import Study
from pipelines.synthetic.mimic3 import write_mimic3
from tests.mimic_files import HEART_RATE, WBC, MimicFiles
from tests.studies import pave

MODEL = ("--cohort", "mortality-4h", "--model", "pave")


@pytest.mark.parametrize("cohort", ["mortality-4h", "sepsis2-6h"])
def test_a_training_sample_gets_the_inputs_that_training_gave_it(built_study, cohort):
    folder = built_study / "cohorts" / cohort
    samples = read_table(folder / "samples.parquet")
    samples = samples.with_columns(expected=load(folder / "models" / "pave").predict(Dataset.read(folder)))
    one_set = samples.filter(set_id=samples["set_id"][0])
    hours = (one_set["prediction_time"][0] - one_set["intime"][0]).total_seconds() / 3600
    table = predict(Study.open(built_study), cohort, "pave", built_study / "data", at_hours=hours).table
    both = one_set.join(table, on=["stay_id", "prediction_time", "events"])
    assert both.height == 4
    assert both["score"].to_list() == pytest.approx(both["expected"].to_list(), abs=1e-5)


def test_new_patients_are_scored_at_their_last_measurement_without_outcomes(built_study, tmp_path):
    files = MimicFiles()
    still_in = files.stay(hours=None, discharged=False).chart(30, HEART_RATE, 120)
    files.stay(heart_rate=None).lab(3, WBC, 9)
    files.stay(heart_rate=None)
    files.stay(age=10)
    data = files.write(tmp_path / "new")
    for table in ("PRESCRIPTIONS", "MICROBIOLOGYEVENTS", "INPUTEVENTS_MV"):
        (data / f"{table}.csv").unlink()
    result = pave("predict", built_study, *MODEL, "--data", data, "--output", tmp_path / "scores.csv")
    assert result.code == 0, result.err
    scores = pl.read_csv(tmp_path / "scores.csv", try_parse_dates=True)
    assert scores["prediction_time"][0] == still_in.at(30)
    assert scores["score"].is_null().to_list() == [False, True, True, False]
    assert scores["events"].to_list() == [2, 0, 0, 1]
    for note in ("does not use them: wbc", "2 of 4 stays: no usable events", "younger than 18", "SYNTHETIC"):
        assert note in result.out
    assert not list(built_study.glob(".scoring*"))


def test_a_saved_model_scores_after_its_source_is_gone(study, built_study):
    shutil.rmtree(study / "data")
    table = predict(Study.open(study), "mortality-4h", "pave", built_study / "data").table
    assert table["score"].drop_nulls().is_between(0, 1).sum() > 250


def test_scoring_refuses_what_it_cannot_do(built_study, tmp_path):
    data = ("--data", built_study / "data")
    untrained = ("--cohort", "mortality-9h", "--model", "pave")
    assert (
        "has not been trained"
        in pave("predict", built_study, *untrained, *data, "--output", tmp_path / "s.csv").err
    )
    own_output = built_study / "cohorts" / "mortality-4h" / "attrition.csv"
    assert "Name another" in pave("predict", built_study, *MODEL, *data, "--output", own_output).err
    assert "of the patients that the model was trained on" in pave("validate", built_study, *MODEL, *data).err


def test_external_validation_sees_nothing_after_a_prediction_time(built_study, tmp_path):
    write_mimic3(tmp_path, patients=250, seed=1)
    arguments = ("validate", built_study, *MODEL, "--data", tmp_path)
    before = pave(*arguments)
    assert before.code == 0, before.err
    assert "auroc" in before.out

    # The last three hours of every stay lie inside any 4 h hold-off.
    def read(name):
        return pl.read_csv(BytesIO(gzip.decompress((tmp_path / name).read_bytes())), infer_schema=False)

    chart = read("CHARTEVENTS.csv.gz").join(
        read("ICUSTAYS.csv.gz")["ICUSTAY_ID", "OUTTIME"], on="ICUSTAY_ID", how="left"
    )
    left = pl.col("OUTTIME").str.to_datetime() - pl.col("CHARTTIME").str.to_datetime()
    late = (left < pl.duration(hours=3)) & (pl.col("ITEMID") == str(HEART_RATE))
    assert chart.filter(late).height > 100
    chart = chart.with_columns(
        pl.when(late).then(pl.lit("199")).otherwise(c).alias(c) for c in ("VALUE", "VALUENUM")
    )
    (tmp_path / "CHARTEVENTS.csv.gz").write_bytes(gzip.compress(chart.write_csv().encode(), 1))
    assert pave(*arguments).out == before.out
