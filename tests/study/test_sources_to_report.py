"""Each published source, from its files to a report, with the cohorts that `pave init` picks."""

import json

import polars as pl
import pytest

from pipelines.files import read_table
from pipelines.synthetic.wearables import MHEALTH_PLANTED, PPG_DALIA_PLANTED, write_mhealth, write_ppg_dalia
from tests.open_sets import physionet2012, physionet2019
from tests.studies import edit_settings, pave

pytestmark = pytest.mark.slow

EVALUATION = "\n[evaluation]\nbootstrap = 50\nreplay_stays = 10\nshapley_samples = 12\n"


def run(folder, kind, data, *arguments, matching="", training="epochs = 2", more=""):
    assert pave("init", folder, "--source", kind, "--data", data).code == 0
    edit_settings(folder, "[training]\n", f"[training]\nfolds = 3\nwidth = 16\n{training}\n")
    edit_settings(folder, "[matching]\n", f"[matching]\n{matching}\n")
    with (folder / "pave.toml").open("a") as settings:
        settings.write(EVALUATION + more)
    result = pave("run", folder, *arguments)
    assert result.code == 0, result.err
    return (folder / "report.html").read_text()


def test_physionet2012(open_data, tmp_path):
    data = physionet2012(open_data, 150)
    cohorts = ("--cohort", "hospital_mortality-at48h", "--cohort", "heart_rate-next1h-obs6h")
    report = run(tmp_path, "physionet2012", data / "set-a", *cohorts)
    assert "hospital_mortality-at48h" in report and "heart_rate-next1h" in report
    comparison = read_table(tmp_path / "cohorts/heart_rate-next1h-obs6h/evaluation/comparison.parquet")
    assert comparison.filter(model="last_value", metric="mae")["estimate"].item() < 10
    assert "serves only landmark cohorts" in pave("run", tmp_path, "--cohort", "hospital_mortality-6h").err
    assert "first 48 h" in pave("run", tmp_path, "--cohort", "hospital_mortality-at49h").err

    model = ("--cohort", "hospital_mortality-at48h", "--model", "lightgbm")
    result = pave("predict", tmp_path, *model, "--data", data / "set-b", "--output", tmp_path / "b.parquet")
    scores = read_table(tmp_path / "b.parquet")
    assert result.code == 0 and scores.height == 150 and scores["prediction_time"].n_unique() == 1


def test_physionet2019_and_from_one_hospital_to_the_other(open_data, tmp_path):
    data = physionet2019(open_data, 600)
    report = run(tmp_path, "physionet2019", data / "training_setA", matching="age_caliper = 10")
    assert "sepsis3-6h" in report
    assert "first 48 h" in pave("run", tmp_path, "--cohort", "sepsis3-at72h").err
    model = ("--cohort", "sepsis3-6h", "--model", "pave")
    result = pave("validate", tmp_path, *model, "--data", data / "training_setB")
    assert result.code == 0 and "auprc" in result.out


def test_mimic4(open_data, tmp_path):
    keys = ("sepsis2-at4h", "hospital_mortality-at24h", "mortality-4h")
    arguments = [part for key in keys for part in ("--cohort", key)]
    matching = "age_caliper = 15\nmin_controls = 1"
    report = run(
        tmp_path, "mimic4", open_data / "mimic4-demo", *arguments, "--model", "pave", matching=matching
    )
    assert all(key in report for key in keys)


def test_mhealth_with_the_papers_split_by_rows(tmp_path):
    write_mhealth(tmp_path / "data", subjects=2, seconds=300)
    more = '[sampling]\nsplit = "rows"\n'
    assert "activity" in run(tmp_path, "mhealth", tmp_path / "data", "--model", "ann", more=more)
    samples = read_table(tmp_path / "cohorts/activity/samples.parquet")
    assert samples.group_by("subject_id").agg(pl.n_unique("fold"))["fold"].to_list() == [3, 3]
    edit_settings(tmp_path, 'split = "rows"', "")
    assert "has 2 patients, too few" in pave("run", tmp_path).err


@pytest.mark.parametrize(
    ("kind", "write", "seconds", "cohort", "planted"),
    [
        ("mhealth", write_mhealth, 500, "activity", MHEALTH_PLANTED),
        ("ppg_dalia", write_ppg_dalia, 600, "heart_rate", PPG_DALIA_PLANTED),
    ],
)
def test_both_explainers_find_the_planted_sensor(tmp_path, kind, write, seconds, cohort, planted):
    write(tmp_path / "data", subjects=6, seconds=seconds)
    training = "rounds = 1\nepochs = 30\nlearning_rate = 0.01\nbins = 4"
    assert cohort in run(tmp_path, kind, tmp_path / "data", "--model", "bilstm_attention", training=training)
    folder = tmp_path / "cohorts" / cohort
    importance = read_table(folder / "models/bilstm_attention/shapley_importance.parquet").filter(group="all")
    for explainer in ("importance", "attention"):
        assert importance.sort(explainer)["variable"][-1].startswith(planted)
    if kind == "ppg_dalia":
        assert not [
            name for name in json.loads((folder / "cohort.json").read_text())["variables"] if "ecg" in name
        ]
