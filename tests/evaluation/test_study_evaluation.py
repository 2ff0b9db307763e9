import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from pave_model import Dataset, Training, cross_validate
from pipelines.evaluation.shortcuts import sirs_counts
from pipelines.files import read_table
from pipelines.study import Study
from tests.studies import pave


def test_the_comparison_repeats_the_models_own_figure_beside_the_shortcuts(built_study):
    folder = built_study / "cohorts" / "sepsis2-6h"
    auroc = read_table(folder / "evaluation" / "comparison.parquet").filter(metric="auroc")
    shortcuts = {"demographics_and_time", "measurement_counts", "sirs_count", "infection_suspected"}
    assert set(auroc["model"]) == {"pave", *shortcuts}
    own = json.loads((folder / "models" / "pave" / "metrics.json").read_text())
    assert auroc.filter(model="pave").select("estimate", "sd").row(0) == pytest.approx(
        (own["auroc"], own["auroc_sd"])
    )
    assert read_table(folder / "replay.parquet")["stays"].unique().to_list() == [10]


def test_the_sirs_count_never_exceeds_what_the_labels_saw(built_study):
    samples = read_table(built_study / "cohorts" / "sepsis2-6h" / "samples.parquet")
    samples = samples.with_columns(count=sirs_counts(Study.open(built_study), "sepsis2-6h", samples))
    assert samples["count"].null_count() == 0
    assert samples["count"].max() >= 2
    assert samples.filter(pl.col("count") >= 2)["sirs_met"].all()


def test_hold_offs_are_compared_on_the_samples_that_they_share(study):
    assert pave("run", study, "--cohort", "mortality-30h").code == 0
    table = read_table(study / "hold_offs" / "mortality.parquet").filter(model="pave", metric="auroc")
    short, long = (
        set(read_table(study / f"cohorts/mortality-{h}h/samples.parquet")["sample_id"]) for h in (4, 30)
    )
    assert len(short & long) < max(len(short), len(long))
    assert table.select("hold_off", "basis", "samples").rows() == [
        (4, "all", len(short)),
        (4, "shared", len(short & long)),
        (30, "all", len(long)),
        (30, "shared", len(short & long)),
    ]


@pytest.fixture(scope="module")
def exactly_matched(tmp_path_factory):
    from pipelines.synthetic.mimic3 import write_mimic3

    folder = tmp_path_factory.mktemp("exact")
    write_mimic3(folder / "data", patients=1200)
    settings = 'cohorts = ["mortality-4h-obs6h"]\nmodels = ["lr"]\n[source]\nkind = "mimic3"\npath = "data"\n'
    (folder / "pave.toml").write_text(settings + "[training]\nfolds = 3\n[evaluation]\nreplay_stays = 2\n")
    result = pave("run", folder)
    assert result.code == 0, result.err
    return folder / "cohorts" / "mortality-4h-obs6h"


def test_demographics_and_elapsed_time_sit_at_chance_on_a_matched_cohort(exactly_matched):
    auroc = read_table(exactly_matched / "evaluation" / "comparison.parquet").filter(metric="auroc")
    assert auroc.filter(model="demographics_and_time")["estimate"].item() == pytest.approx(0.5, abs=1e-3)
    assert auroc.filter(model="lr")["low"].item() > 0.7


@pytest.mark.parametrize("model", ["pave", "lightgbm"])
def test_a_model_sits_at_chance_on_shuffled_labels(exactly_matched, tmp_path, model):
    data = Dataset.read(exactly_matched)
    shuffled = replace(data, label=np.random.default_rng(0).permutation(data.labels))
    training = Training(folds=3, epochs=10, width=16, learning_rate=0.01)
    assert cross_validate(model, shuffled, training, tmp_path)["auroc"] == pytest.approx(0.5, abs=0.09)
