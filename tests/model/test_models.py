"""What every comparison model promises, checked on each of them."""

import json
from dataclasses import replace

import numpy as np
import pyarrow.parquet as pq
import pytest
import torch

from pave_model import MODELS, ModelError, cross_validate, load, load_rounds
from pave_model.interface import AttentionModel, EventModel, ImportanceModel, PatternModel
from pave_model.registry import effective_settings, model_class
from tests.model.cohorts import SMALL, cohort, patients

NAMES = [name for name in MODELS if name not in ("pave", "pave_plus")]
QUICK = replace(SMALL, rounds=1, epochs=15, width=16, bins=6, learning_rate=1e-2)
KNOWN = [(1, "v0", 2.0), (1, "v0", 1.0), (5, "c0", None), (20, "v1", -1.0)]


def fitted(name, train, validation, **changes):
    settings = effective_settings(name, replace(QUICK, **changes))
    return model_class(name).fit(train, validation, settings, device="cpu")


@pytest.fixture(scope="module")
def folders(stream_data, tmp_path_factory):
    root = tmp_path_factory.mktemp("models")
    for name in NAMES:
        cross_validate(name, stream_data, QUICK, root / name)
    return {name: root / name for name in NAMES}


@pytest.fixture(scope="module")
def models(folders):
    return {name: load_rounds(folder, "cpu")[0].model for name, folder in folders.items()}


@pytest.mark.parametrize("name", NAMES)
def test_it_learns_and_offers_what_the_registry_says(name, folders, models):
    assert json.loads((folders[name] / "metrics.json").read_text())["auroc"] > 0.8
    kinds = {"importances": ImportanceModel, "events": EventModel, "attention": AttentionModel}
    assert MODELS[name].explains == tuple(
        key for key, kind in kinds.items() if isinstance(models[name], kind)
    )
    assert MODELS[name].has_patterns == isinstance(models[name], PatternModel)


@pytest.mark.parametrize("name", NAMES)
def test_a_seed_gives_the_same_files_whatever_the_test_fold_holds(name, stream_data, folders, tmp_path):
    tested = stream_data.fold == 0
    value = stream_data.value + 50 * np.repeat(tested, stream_data.lengths)
    cross_validate(name, replace(stream_data, label=stream_data.label ^ tested, value=value), QUICK, tmp_path)
    saved = tmp_path / "rounds/0"
    assert {path.name for path in saved.iterdir()} == {"model.json", "round.json", "weights.safetensors"}
    for file in ("model.json", "weights.safetensors"):
        assert (saved / file).read_bytes() == (folders[name] / "rounds/0" / file).read_bytes()
    (saved / "weights.safetensors").write_text("cut off")
    with pytest.raises(ModelError, match="damaged"):
        load(tmp_path)


@pytest.mark.parametrize("name", NAMES)
def test_a_score_depends_on_the_samples_own_known_events_alone(name, models):
    model, unseen = models[name], [(29, "new", 1.0), (29, "c0", 4.0), (29, "v0", None)]
    data = patients(KNOWN, KNOWN + unseen, unseen, [], [(3, "v2", 1e9)])
    assert model.known(data).lengths.tolist() == [4, 4, 0, 0, 1]
    (some,), (none,) = model.outputs(patients(KNOWN)), model.outputs(patients([]))
    logits = model.outputs(data)
    assert logits[:4] == pytest.approx([some, some, none, none], abs=1e-5)
    assert np.isfinite(logits).all() and some != none
    assert model.predict(data) == pytest.approx(torch.tensor(logits).sigmoid().numpy())
    assert model.predict(patients()).shape == (0,)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(("variables", "codes"), [(0, 5000), (3, 0)])
def test_it_trains_on_codes_alone_or_values_alone_with_no_validation(name, variables, codes, tmp_path):
    data = cohort([30] * 23 + [0], variables=variables, codes=codes)
    model = fitted(name, data, data.take([]), epochs=1)
    model.save(tmp_path)
    scores = model.predict(data)
    assert scores.std() > 0
    assert (model_class(name).load(tmp_path, "cpu").predict(data) == scores).all()


def with_target(target):
    """The label is the last `v1` in its own unit, or the third of the range that this lies in."""
    data = cohort([12] * 360, variables=2, codes=1)
    last = np.zeros(len(data))
    last[np.repeat(np.arange(len(data)), data.lengths)[data.variable == 2]] = data.value[data.variable == 2]
    if target == "regression":
        return replace(data, target=target, label=80 + 15 * last)
    return replace(
        data, target=target, classes=("a", "b", "c", "never"), label=np.digitize(last, [-0.4, 0.4])
    )


@pytest.mark.parametrize("name", [name for name in NAMES if "regression" in MODELS[name].targets])
def test_a_forecast_is_in_its_own_unit(name, tmp_path):
    data = with_target("regression")
    metrics = cross_validate(name, data, replace(QUICK, bins=12), tmp_path)
    errors = pq.read_table(tmp_path / "predictions.parquet")["score"].to_numpy() - data.label[data.fold == 0]
    assert [metrics["mae"], metrics["mse"]] == pytest.approx(
        [np.abs(errors).mean(), np.square(errors).mean()]
    )
    constant = np.abs(data.label[data.fold == 0] - 80).mean()
    assert (
        metrics["mae"] < (0.95 if name == "rf" else 0.6) * constant
    )  # extremes say little of the last value


@pytest.mark.parametrize("name", [name for name in NAMES if "multiclass" in MODELS[name].targets])
def test_every_class_has_a_probability(name, tmp_path):
    data = with_target("multiclass")
    metrics = cross_validate(name, data, replace(QUICK, bins=12), tmp_path)
    table = pq.read_table(tmp_path / "predictions.parquet")
    assert table.column_names == ["sample_id", "run", "score_0", "score_1", "score_2", "score_3"]
    assert sum(column.to_numpy() for column in table.columns[2:]) == pytest.approx(np.ones(120))
    assert np.sum(metrics["confusion"], 1).tolist() == [*np.bincount(data.label[data.fold == 0]), 0]
    assert metrics["balanced_accuracy"] > (0.36 if name == "rf" else 0.55)
    assert load(tmp_path).predict(patients()).shape == (0, 4)


def test_retains_events_add_up_to_the_logit(stream_data, models):
    model = models["retain"]
    for data in (stream_data, patients([*KNOWN, (2, "new", 1.0)], [])):
        owner = np.repeat(np.arange(len(data)), model.known(data).lengths)
        empty = data.keep_events(np.zeros(len(data.time), bool))
        totals = np.bincount(owner, model.event_contributions(data), len(data))
        np.testing.assert_allclose(totals, model.outputs(data) - model.outputs(empty), atol=1e-4)
    raised = (stream_data.variable == 2) & (stream_data.value > 3)
    shares = model.event_contributions(stream_data)
    assert shares[raised].mean() > 3 * abs(shares[~raised].mean())


@pytest.mark.parametrize("name", ["rf", "lightgbm"])
def test_importances_find_the_planted_variable(name, models):
    shares = models[name].variable_importances()
    assert list(shares) == ["c0", "c1", "v0", "v1", "v2"]
    assert 0.5 < shares["v0"] <= sum(shares.values()) <= 1 + 1e-9


def test_attention_finds_the_planted_variable_and_skips_absent_ones(stream_data, models):
    names, weights = models["bilstm_attention"].variable_attention(stream_data)
    assert names[weights.mean(0).argmax()] == "v0"
    assert weights.sum(1) == pytest.approx(1.0 * (stream_data.lengths > 0), abs=1e-5)
    _, (weights,) = models["bilstm_attention"].variable_attention(patients(KNOWN))
    assert [name for name, weight in zip(names, weights, strict=True) if weight] == ["c0", "v0", "v1"]


@pytest.mark.parametrize(("name", "blind"), [("pave_no_time", True), ("ifm", True), ("pave_no_value", False)])
def test_which_models_ignore_the_time_between_events(name, blind, models):
    near, far = models[name].outputs(patients(*([(hour, "v0", 3.0), (47, "v1", 1.0)] for hour in (35, 2))))
    assert (abs(near - far) < 1e-5) == blind


def test_pave_without_value_embedding_takes_a_gap_for_the_mean(models):
    model = models["pave_no_value"]
    gap, mean = model.outputs(patients(KNOWN, [*KNOWN, (9, "v2", model.encoding.mean[2])]))
    assert gap == pytest.approx(mean, abs=1e-5)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
@pytest.mark.parametrize("name", [name for name in MODELS if MODELS[name].uses_gpu])
@pytest.mark.parametrize("codes", [0, 2])
def test_the_gpu_trains_scores_and_explains_as_the_cpu_does(name, codes, tmp_path):
    data = cohort([0, 1, *range(5, 99)], codes=codes)
    for device in ("cpu", "cuda"):
        cross_validate(name, data, replace(QUICK, epochs=3, device=device), tmp_path / device)
    cpu, gpu = (load_rounds(tmp_path / "cuda", device)[0].model for device in ("cpu", "cuda"))
    scores = cpu.predict(data)
    np.testing.assert_allclose(gpu.predict(data), scores, atol=1e-4)
    if name != "pave_plus":  # whose dropout need not be the same on both devices
        np.testing.assert_allclose(load(tmp_path / "cpu", "cpu").predict(data), scores, atol=1e-2)
    if isinstance(cpu, EventModel):
        np.testing.assert_allclose(*(each.event_contributions(data) for each in (gpu, cpu)), atol=1e-4)
    if isinstance(cpu, AttentionModel):
        np.testing.assert_allclose(*(each.variable_attention(data)[1] for each in (gpu, cpu)), atol=1e-4)
