"""What each release stored still opens. An archive holds that release's own work on examples/tables."""

import tarfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import pave_model
from pipelines.errors import PaveError
from pipelines.scoring.predict import predict
from pipelines.scoring.validate import validate
from pipelines.study import Study
from tests.studies import pave

COHORT = "sepsis-4h"


@pytest.fixture(
    scope="module", params=sorted(Path(__file__).parent.glob("*.tar.xz")), ids=lambda path: path.name
)
def stored(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stored")
    with tarfile.open(request.param) as archive:
        archive.extractall(folder, filter="data")
    return folder


def test_every_saved_model_scores_its_cohort_as_it_did(stored):
    study = Study.open(stored / "study")
    data = pave_model.Dataset.read(study.cohort_folder(COHORT))
    assert len(study.settings.models) >= 14
    for name in study.settings.models:
        folder = study.model_folder(COHORT, name)
        then = pl.read_parquet(folder / "predictions.parquet")
        now = pave_model.load(folder, "cpu").predict(data.take(np.isin(data.sample_id, then["sample_id"])))
        np.testing.assert_allclose(now, then["score"], atol=1e-5, err_msg=name)


def test_a_saved_model_explains_its_cohort_and_scores_other_files(stored, tmp_path):
    study = Study.open(stored / "study")
    data = pave_model.Dataset.read(study.cohort_folder(COHORT))
    assert pave_model.explain_patterns(study.model_folder(COHORT, "pave"), data, tmp_path).num_rows
    scores = predict(study, COHORT, "pave", study.source.path).table["score"]
    assert scores.is_between(0, 1).sum() == 96


def test_its_training_patients_are_told_again(stored):
    study = Study.open(stored / "study")
    with pytest.raises(PaveError, match="holds 72 of the patients"):
        validate(study, COHORT, "lr", study.source.path)


def test_every_saved_model_refuses_data_in_which_it_knows_no_variable(stored):
    study = Study.open(stored / "study")
    data = pave_model.Dataset.read(study.cohort_folder(COHORT))
    renamed = replace(data, variables=tuple(name.upper() for name in data.variables))
    for name in study.settings.models:
        ensemble = pave_model.load(study.model_folder(COHORT, name), "cpu")
        for model in (ensemble, ensemble.rounds[0].model):
            with pytest.raises(pave_model.ModelError, match="knows no variable"):
                model.predict(renamed)


def test_the_same_settings_and_files_give_the_same_cohort(stored):
    folder = stored / "study" / "cohorts" / COHORT
    then = {name: pl.read_parquet(folder / name) for name in ("samples.parquet", "events.parquet")}
    assert pave("run", stored / "study", "--until", "streams").code == 0
    for name, table in then.items():
        assert pl.read_parquet(folder / name).select(table.columns).equals(table)


def test_an_export_is_still_a_source(stored, tmp_path):
    assert pave("init", tmp_path, "--source", "meds", "--data", stored / "export").code == 0
    assert pave("run", tmp_path, "--until", "streams").code == 0
    assert pl.read_parquet(tmp_path / "cohorts" / COHORT / "samples.parquet").height
