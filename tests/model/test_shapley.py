from dataclasses import replace

import numpy as np
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
import torch

from benchmarks.explanations import LiteralModel, grouped_shapley, kernel_shap
from pave_model import (
    Dataset,
    ModelError,
    cross_validate,
    explain_group,
    explain_record,
    explain_shapley,
    load_rounds,
)
from pave_model.explain import masks as masking
from pave_model.explain.masks import rescored
from pave_model.explain.shapley import shapley_values
from pave_model.explain.shapley_tables import summary_table
from pave_model.pave import attention, coalitions
from pave_model.registry import MODELS, effective_settings, model_class
from tests.model.cohorts import SMALL, changed, cohort, patients, tables

QUICK = replace(SMALL, epochs=1, width=8, bins=4)


def fitted(name, data):
    return model_class(name).fit(data, data.take([]), effective_settings(name, QUICK), device="cpu")


def random_masks(data, each=12):
    rows = np.repeat(np.arange(len(data)), each)
    masks = np.random.default_rng(0).random((len(rows), len(data.variables))) < 0.5
    masks[::each], masks[1::each] = False, True
    return data.anchored(), rows, masks


def test_values_agree_with_kernel_explainer_on_the_literal_model(stream_data, first_round):
    data = stream_data.take(np.flatnonzero(stream_data.lengths > 27)[:3])
    expected = kernel_shap(LiteralModel.of(first_round), data)
    assert np.abs(expected).max() > 0.1
    np.testing.assert_allclose(grouped_shapley(first_round, data), expected, atol=1e-5)


@pytest.mark.parametrize(("name", "codes"), [("pave", 2), ("pave", 300), ("pave_no_time", 2)])
def test_the_grouped_form_equals_rescoring(name, codes, monkeypatch):
    monkeypatch.setattr(coalitions, "CELLS_PER_BLOCK", 200)
    monkeypatch.setattr(attention, "PAIRS_PER_BLOCK", 500)
    data = cohort([40, 0, 1, 9] + [30] * 8, codes=codes)
    model, question = fitted(name, data), random_masks(data)
    np.testing.assert_allclose(model.masked_outputs(*question), rescored(model, *question), atol=1e-5)


@pytest.mark.parametrize("sharpness", [30, 3000])
def test_the_grouped_form_survives_attention_that_underflows(sharpness, stream_data, first_round):
    with torch.no_grad():
        first_round.network.W_K.weight *= sharpness
    question = random_masks(stream_data.take(slice(12)))
    found = first_round.masked_outputs(*question)
    np.testing.assert_allclose(found, rescored(first_round, *question), atol=2e-3)


@pytest.mark.parametrize("name", MODELS)
def test_every_model_adds_up_from_its_output_with_nothing_measured(name):
    data = cohort([40] * 24, variables=12)
    model, few = fitted(name, data), data.take([0, 1])
    values = shapley_values(model, few)
    sums = values.group_by("sample_id", use_threads=False).aggregate([("value", "sum"), ("base", "max")])
    nothing = model.outputs(few.keep_events(np.zeros(80, dtype=bool)))
    np.testing.assert_allclose(sums["base_max"], nothing, atol=1e-5)
    np.testing.assert_allclose(nothing + sums["value_sum"], model.outputs(few), atol=1e-5)
    question = random_masks(few)
    np.testing.assert_allclose(
        masking.masked_outputs(model, *question), rescored(model, *question), atol=1e-5
    )


def test_an_absent_variable_leaves_the_times_of_the_others_unchanged(first_round):
    data = patients([(0, "v0", 3.0), (40, "v1", 0.0)])
    early, late = (data.anchored().keep_events(np.arange(2) == i) for i in (0, 1))
    nothing, both = first_round.outputs(patients([])), first_round.outputs(data)
    alone = first_round.outputs(early)
    assert abs(alone - first_round.outputs(patients([(0, "v0", 3.0)]))) > 1e-3
    expected = (alone - nothing + both - first_round.outputs(late)) / 2
    assert shapley_values(first_round, data)["value"][0].as_py() == pytest.approx(expected[0], abs=1e-5)


def test_a_variable_that_training_never_saw_gets_zero(first_round):
    data = patients([(0, "v0", 2.0), (1, "v0", 4.0), (2, "new", 1.0), (3, "c0", None)], [(0, "new", 5.0)], [])
    rows = shapley_values(first_round, data).to_pylist()
    assert [(r["sample_id"], r["variable"], r["mean_value"], r["value"] == 0) for r in rows] == [
        (0, "c0", None, False),
        (0, "new", 1, True),
        (0, "v0", 3, False),
        (1, "new", 5, True),
    ]
    assert rows[-1]["base"] == pytest.approx(rows[-1]["output"])


def test_sampled_values_depend_on_the_seed_and_not_on_the_other_samples(monkeypatch):
    data = cohort([80] * 8, variables=14)
    model = fitted("pave", data)
    alone = shapley_values(model, data.take([5]))
    assert np.all(alone["error"].to_numpy() > 0)
    assert not np.allclose(shapley_values(model, data.take([5]), seed=1)["value"], alone["value"], atol=1e-6)
    monkeypatch.setattr(masking, "CELLS_PER_CALL", 6000)
    among = shapley_values(model, data).filter(pc.field("sample_id") == 105)
    np.testing.assert_allclose(among["value"], alone["value"], atol=1e-6)


def test_the_files_hold_unseen_samples_and_find_the_planted_variable(stream_data, trained_folder, tmp_path):
    summary = explain_shapley(trained_folder, stream_data, tmp_path, samples=80)
    values = pq.read_table(tmp_path / "shapley.parquet")
    assert summary["samples"] == len(values["sample_id"].unique()) == 80
    assert summary["additivity_error"] < 1e-4 and summary["largest_sampling_error"] == 0
    folds = [each.test_folds for each in load_rounds(trained_folder)]
    assert all(stream_data.fold[r["sample_id"] - 100] in folds[r["run"]] for r in values.to_pylist())

    importance = pq.read_table(tmp_path / "shapley_importance.parquet").to_pylist()
    top = {row["group"]: row for row in importance if row["rank"] == 1}
    assert {name: row["variable"] for name, row in top.items()} == dict.fromkeys(top, "v0")
    assert top["cases"]["samples"] == pytest.approx(20, abs=1)
    assert top["cases"]["mean_effect"] > top["controls"]["mean_effect"] + 1
    sizes = np.abs(values.filter(pc.field("variable") == "v0")["value"])
    sizes = np.pad(sizes, (0, 80 - len(sizes)))
    assert (top["all"]["importance"], top["all"]["error"]) == pytest.approx(
        (sizes.mean(), sizes.std(ddof=1) / 80**0.5)
    )
    bins = pq.read_table(tmp_path / "shapley_summary.parquet", filters=pc.field("variable") == "v0")
    assert bins["median"][-1].as_py() > bins["median"][0].as_py() + 1


def test_the_summary_keeps_ties_together_and_has_no_small_bin(first_round):
    readings = [0.0] * 12 + [1.0] * 6 + [9.0] * 2
    data = patients(
        *[[(0, "v0", each)] for each in readings], *[[(0, "v1", 1.0)]] * 4, *[[(0, "c0", None)]] * 5
    )
    rows = summary_table(shapley_values(first_round, data)).to_pylist()
    found = [(row["variable"], row["samples"], row["mean_value"]) for row in rows]
    assert found == [("c0", 5, None), ("v0", 12, 0), ("v0", 8, 3)]


@pytest.mark.parametrize("target", ["regression", "multiclass"])
def test_other_targets_find_the_planted_variable(target, tmp_path):
    samples, events = tables([25] * 96)
    label = samples["label"].to_numpy() * (2 if target == "multiclass" else 50.0)
    classes = ("sit", "never", "run")
    data = Dataset.from_tables(changed(samples, label=label), events, target=target, classes=classes)
    cross_validate("rf", data, replace(SMALL, rounds=1), tmp_path)
    assert explain_shapley(tmp_path, data, tmp_path, samples=None)["additivity_error"] < 1e-9
    top = pq.read_table(tmp_path / "shapley_importance.parquet", filters=pc.field("rank") == 1).to_pylist()
    groups = ["all", "sit", "run"] if target == "multiclass" else ["all"]
    assert [(row["group"], row["variable"]) for row in top] == [(name, "v0") for name in groups]
    assert top[0]["tree_importance"] > 0.5 and top[0]["samples"] == 32
    found = pq.read_table(tmp_path / "shapley.parquet")["class"].unique().to_pylist()
    assert found == (list(classes) if target == "multiclass" else [None])
    if target == "multiclass":
        assert top[2]["mean_effect"] > 0  # a raised v0 speaks for the true class


def test_a_record_and_a_group_match_the_file(stream_data, trained_folder, tmp_path):
    explain_shapley(trained_folder, stream_data, tmp_path, samples=None)
    saved = pq.read_table(tmp_path / "shapley.parquet", filters=pc.field("sample_id") == 108)
    record = explain_record(trained_folder, stream_data, 108)
    np.testing.assert_allclose(record["value"], saved["value"], atol=1e-5)
    cases = explain_group(trained_folder, stream_data, stream_data.sample_id[stream_data.label == 1])
    saved = pq.read_table(tmp_path / "shapley_importance.parquet", filters=pc.field("group") == "cases")
    np.testing.assert_allclose(cases["importance"][:5], saved["importance"], atol=1e-5)


def test_what_cannot_be_explained_is_refused(stream_data, trained_folder, tmp_path):
    with pytest.raises(ModelError, match="lacks 1"):
        explain_record(trained_folder, stream_data, 7)
    with pytest.raises(ModelError, match="has events"):
        explain_record(trained_folder, stream_data, 104)
    with pytest.raises(ModelError, match="at least 1"):
        explain_shapley(trained_folder, stream_data, tmp_path, samples=0)
    with pytest.raises(ModelError, match="another cohort"):
        explain_shapley(trained_folder, stream_data.take(slice(9)), tmp_path)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
@pytest.mark.parametrize("sharpness", [1, 30])
def test_the_gpu_gives_the_values_of_the_cpu(sharpness, stream_data, trained_folder):
    values = []
    for device in ("cpu", "cuda"):
        model = load_rounds(trained_folder, device)[0].model
        model.network.W_K.weight.data *= sharpness
        values.append(shapley_values(model, stream_data)["value"])
    np.testing.assert_allclose(*values, atol=2e-3)
