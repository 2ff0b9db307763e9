import json
import shutil
import warnings
from dataclasses import replace

import numpy as np
import pyarrow.parquet as pq
import pytest
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from pave_model import ModelError, TooFewSamples, cross_validate, explain_patterns, load, load_rounds
from pave_model.batching import Streams
from pave_model.crossval import split_folds
from pave_model.pave.model import Pave
from pave_model.registry import effective_settings
from pave_model.training import Trainer
from tests.model.cohorts import SMALL, cohort, patients


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


@pytest.mark.parametrize(("folds", "sizes"), [(10, [7, 1, 2]), (3, [1, 1, 1]), (5, [3, 1, 1])])
def test_a_round_uses_each_fold_once_and_all_folds_are_tested_alike(folds, sizes):
    splits = [split_folds(folds, run) for run in range(folds)]
    for train, validation, test in splits:
        assert [len(train), len(validation), len(test)] == sizes
        assert sorted(train + validation + test) == list(range(folds))
    assert np.bincount([fold for split in splits for fold in split[2]]).tolist() == [sizes[2]] * folds


def test_it_learns_and_reports_on_test_folds_only(stream_data, trained_folder):
    metrics = json.loads((trained_folder / "metrics.json").read_text())
    for name, offset in [("validation", 1), ("predictions", 0)]:
        table = pq.read_table(trained_folder / f"{name}.parquet")
        ids, run, score = (column.to_numpy() for column in table.columns)
        assert sorted(ids) == stream_data.sample_id.tolist()
        assert (stream_data.fold[ids - 100] == (run + offset) % 3).all()
    aurocs = [roc_auc_score(stream_data.label[ids - 100][run == r], score[run == r]) for r in range(3)]
    assert metrics["auroc"] == pytest.approx(np.mean(aurocs))
    assert metrics["auroc_sd"] == pytest.approx(np.std(aurocs, ddof=1))
    assert metrics["auroc"] > 0.75
    assert metrics["samples_without_events"] == 2


def test_scaling_and_ranges_come_from_training_folds_only(stream_data, first_round, tmp_path):
    held_out = np.repeat(stream_data.fold != 2, stream_data.lengths)
    data = replace(stream_data, value=stream_data.value + 1000 * held_out)
    cross_validate("pave", data, replace(SMALL, rounds=1, epochs=1), tmp_path)
    (only,) = load_rounds(tmp_path)
    assert (only.model.encoding, only.model.edges) == (first_round.encoding, first_round.edges)


def test_the_test_fold_does_not_affect_the_model(stream_data, trained_folder, tmp_path):
    flipped = np.where(stream_data.fold == 0, 1 - stream_data.label, stream_data.label)
    cross_validate("pave", replace(stream_data, label=flipped), replace(SMALL, rounds=1), tmp_path)
    for name in ("rounds/0/weights.safetensors", "rounds/0/model.json"):
        assert (tmp_path / name).read_bytes() == (trained_folder / name).read_bytes()


@pytest.mark.parametrize("count", [1, 2])
def test_an_interrupted_run_resumes_to_the_same_files(
    count, set_cores, stream_data, trained_folder, tmp_path
):
    set_cores(count)

    def interrupt(done, total):
        if done >= 20 * count + 5 and (tmp_path / "rounds/0").exists():
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cross_validate("pave", stream_data, SMALL, tmp_path, progress=interrupt)
    kept = (tmp_path / "rounds/0/model.json").stat().st_ino
    (tmp_path / "rounds/.2.partial").mkdir()
    (tmp_path / "rounds/.2.partial/weights.safetensors").write_text("cut off")
    steps = []
    cross_validate("pave", stream_data, SMALL, tmp_path, progress=lambda *step: steps.append(step))
    assert steps == sorted(steps) and (steps[0], steps[-1]) == ((0, 60), (60, 60))
    assert len(set(steps)) <= 42  # the saved round's 20 epochs come as one step
    assert (tmp_path / "rounds/0/model.json").stat().st_ino == kept
    assert contents(tmp_path) == contents(trained_folder)


@pytest.mark.parametrize("change", ["seed", "data", "settings"])
def test_rounds_from_another_recipe_are_not_reused(change, stream_data, trained_folder, tmp_path):
    shutil.copytree(trained_folder, tmp_path, dirs_exist_ok=True)
    data = stream_data.take(slice(200)) if change == "data" else stream_data
    training = replace(SMALL, rounds=1, batch_size=32 if change == "settings" else 16)
    cross_validate("pave", data, training, tmp_path, seed=int(change == "seed"))
    (only,) = load_rounds(tmp_path)
    assert only.model.history != load_rounds(trained_folder)[0].model.history


def test_early_stopping_keeps_the_best_epoch_and_saving_keeps_the_scores(stream_data, tmp_path):
    train = stream_data.take(slice(120))
    validation = replace(train, label=1 - train.label)
    settings = effective_settings("pave", replace(SMALL, epochs=30, patience=2))
    model = Pave.fit(train, validation, settings, device="cpu")
    history = model.history
    assert len(history.validation_loss) == history.best_epoch + 2 < 30
    streams = Streams(validation, model.encoding, torch.device("cpu"))
    loss = Trainer(model.network, streams, settings).evaluate(streams)
    assert loss == pytest.approx(min(history.validation_loss))
    model.save(tmp_path)
    assert (Pave.load(tmp_path, "cpu").predict(stream_data) == model.predict(stream_data)).all()


def test_a_loaded_model_averages_its_rounds(stream_data, trained_folder):
    each = [r.model.predict(stream_data) for r in load_rounds(trained_folder)]
    np.testing.assert_allclose(load(trained_folder).predict(stream_data), sum(each) / 3)


def test_unseen_variables_and_empty_samples_score_openly(first_round):
    known = [(1, "v0", 2.0), (5, "c0", None)]
    unseen = [(9, "new", 1.0), (9, "c0", 4.0), (9, "v0", None)]
    data = patients(known, known + unseen, unseen, [])
    logits = first_round.outputs(data)
    nothing_measured = first_round.baseline + first_round.demographic_effects(data)[3]
    assert logits[1:] == pytest.approx([logits[0], nothing_measured, nothing_measured], abs=1e-6)
    assert first_round.outputs(patients([])) == pytest.approx([nothing_measured], abs=1e-6)
    assert len(first_round.predict(patients())) == 0


def test_a_tiny_cohort_gives_null_where_a_figure_is_undefined(tmp_path):
    data = cohort([5] * 8, folds=2)
    data = replace(data, fold=data.fold + 2)
    metrics = cross_validate("pave", data, replace(SMALL, folds=4, rounds=2), tmp_path)
    assert metrics["auroc"] is metrics["auroc_sd"] is metrics["rounds"][0]["auprc"] is None
    assert len(explain_patterns(tmp_path, data, tmp_path)) == 0
    assert cross_validate("pave", cohort([5] * 24), SMALL, tmp_path)["auroc_sd"] is not None


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"label": np.arange(24) == 0}, TooFewSamples, "round 0 hold 8 samples"),
        ({"label": None}, ModelError, "label column"),
        ({"fold": None}, ModelError, "fold column"),
        ({"folds": 10}, ModelError, "folds=3"),
        ({"subject": np.zeros(24, int)}, ModelError, "two folds"),
        ({"target": "regression"}, ModelError, "cannot predict a regression"),
    ],
)
def test_an_unusable_cohort_is_refused_before_any_work(changes, error, message, tmp_path):
    with pytest.raises(error, match=message):
        cross_validate("pave", replace(cohort([5] * 24), **changes), SMALL, tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("changes", "message"), [({"learning_rate": 1e12}, "learning_rate"), ({"device": "cuda:99"}, "cuda:99")]
)
def test_settings_that_cannot_work_are_named(changes, message, stream_data, tmp_path):
    with pytest.raises(ModelError, match=message):
        cross_validate("pave", stream_data, replace(SMALL, **changes), tmp_path)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("weights.safetensors", "cut off", "damaged"),
        ("model.json", '{"format": 1}', "damaged"),
        ("model.json", '{"format": 2}', "newer release"),
        ("round.json", "{", "round.json"),
    ],
)
def test_a_bad_saved_model_is_explained(name, text, message, trained_folder, tmp_path):
    with pytest.raises(ModelError, match="no trained model"):
        load(tmp_path)
    shutil.copytree(trained_folder, tmp_path, dirs_exist_ok=True)
    (tmp_path / "rounds/1" / name).write_text(text)
    with pytest.raises(ModelError, match=message):
        load(tmp_path)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
def test_the_gpu_trains_scores_and_explains_as_the_cpu_does(stream_data, trained_folder, tmp_path):
    cross_validate("pave", stream_data, replace(SMALL, device="cuda"), tmp_path)
    scores = load(trained_folder, "cpu").predict(stream_data)
    np.testing.assert_allclose(load(trained_folder, "cuda").predict(stream_data), scores, atol=1e-5)
    np.testing.assert_allclose(load(tmp_path, "cpu").predict(stream_data), scores, atol=1e-3)
    cpu, gpu = (explain_patterns(tmp_path, stream_data, tmp_path, device) for device in ("cpu", "cuda"))
    np.testing.assert_allclose(gpu.sort_by("pattern")["effect"], cpu.sort_by("pattern")["effect"], atol=1e-5)


def test_only_the_warnings_that_a_solver_has_not_converged_are_hidden(stream_data, tmp_path, monkeypatch):
    fit = LogisticRegression.fit

    def hasty_fit(self, *table):
        warnings.warn_explicit("Odd input", UserWarning, "base.py", 1, module="sklearn.base")
        return fit(self.set_params(max_iter=1), *table)

    monkeypatch.setattr(LogisticRegression, "fit", hasty_fit)
    with pytest.warns(UserWarning) as shown:
        cross_validate("lr", stream_data, SMALL, tmp_path)
    assert {str(each.message) for each in shown} == {"Odd input"}
