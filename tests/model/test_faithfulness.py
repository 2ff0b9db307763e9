import shutil
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from pave_model import assess_faithfulness, cross_validate, explain_shapley
from pave_model.explain import faithfulness
from pave_model.explain.deletion import area_rows, deletion_curves
from pave_model.explain.importances import own_scores
from tests.model.cohorts import SMALL, cohort, patients


class Total:
    """A model whose output is the sum of the values."""

    def known(self, data):
        return data

    def outputs(self, data):
        return np.diff(np.append(0, np.cumsum(data.value))[data.offsets])


def test_curves_on_a_model_whose_truth_is_known():
    truth = np.array([1.0, -8, 4, 2, 0])
    data = patients(*[[(0, name, value) for name, value in zip("abcde", truth, strict=True)]] * 40)
    scores = {"effect": np.tile(truth, (40, 1)), "rate": np.tile(9 - np.abs(truth), (40, 1))}
    curves = deletion_curves(Total(), data, scores, np.random.default_rng(0))
    assert curves["size", "effect"][0, ::2].tolist() == [0, 8, 4, 2, 1, 1]
    assert curves["direction", "effect"][0, ::2].tolist() == [0, 4, 6, 7, 7, -1]
    assert curves["size", "rate"][0, ::2].tolist() == [0, 0, 1, 3, 7, 1]
    verdicts = {(row["test"], row["method"]): row["beats_random"] for row in area_rows(curves)}
    assert verdicts["direction", "effect"] and not verdicts["size", "rate"]
    assert ("direction", "rate") not in verdicts


def test_scores_by_variable_keep_the_totals_of_the_patterns(stream_data, first_round):
    scores = own_scores(first_round, stream_data)
    rest = first_round.baseline + first_round.demographic_effects(stream_data)
    np.testing.assert_allclose(scores["effect"].sum(1) + rest, first_round.outputs(stream_data), atol=1e-4)
    np.testing.assert_allclose(scores["rate"].sum(1), stream_data.lengths > 0, atol=1e-5)


def test_every_method_is_tested_and_finds_the_planted_variable(stream_data, trained_folder, tmp_path):
    folders = {"pave": trained_folder}
    for name in ("retain", "bilstm_attention", "lightgbm"):
        folders[name] = tmp_path / name
        training = replace(SMALL, rounds=1, epochs=12, width=16, bins=4, learning_rate=1e-2)
        cross_validate(name, stream_data, training, folders[name])
    tables = assess_faithfulness(folders, stream_data, tmp_path, samples=60)
    assert all(pq.read_table(tmp_path / f"{name}.parquet") == table for name, table in tables.items())

    top = tables["method_importances"].filter(pc.field("rank") == 1).to_pylist()
    own = [("pave", "rate"), ("pave", "effect"), ("retain", "events"), ("bilstm_attention", "attention")]
    methods = {*own, ("lightgbm", "trees"), *((name, "shapley") for name in folders)}
    assert {(row["model"], row["method"]) for row in top} == methods
    assert {row["variable"] for row in top} == {"v0"}
    for row in tables["faithfulness"].to_pylist():
        assert row["beats_random"] or row["method"] in ("rate", "attention"), row
    pairs = tables["agreement"].to_pylist()
    assert len(pairs) == 9 * 8 / 2
    for row in pairs:
        same_model = row["model"] == row["other_model"] and row["other_method"] != "trees"
        assert (row["local_spearman"] is not None) == same_model

    explain_shapley(folders["bilstm_attention"], stream_data, tmp_path, samples=60)
    beside = pq.read_table(tmp_path / "shapley_importance.parquet", filters=pc.field("group") == "all")
    attention = tables["method_importances"].filter(pc.field("method") == "attention")
    np.testing.assert_allclose(
        beside.sort_by("variable")["attention"], attention.sort_by("variable")["importance"]
    )


def test_saved_values_are_read_only_if_they_match(stream_data, trained_folder, tmp_path, monkeypatch):
    shutil.copytree(trained_folder, tmp_path, dirs_exist_ok=True)
    fresh = assess_faithfulness({"pave": tmp_path}, stream_data, tmp_path, samples=10)
    explain_shapley(tmp_path, stream_data, tmp_path, samples=10, seed=1)
    assert assess_faithfulness({"pave": tmp_path}, stream_data, tmp_path, samples=10) == fresh
    explain_shapley(tmp_path, stream_data, tmp_path, samples=10)
    monkeypatch.delattr(faithfulness, "held_out_values")
    assert assess_faithfulness({"pave": tmp_path}, stream_data, tmp_path, samples=10) == fresh


@pytest.mark.parametrize("tested", [0, 1])
def test_a_cohort_with_one_tested_sample_or_none_gives_nulls(tested, tmp_path):
    data = cohort([5] * 9, variables=1, codes=0)
    data = replace(data, fold=np.array([2] * 8 + [1 - tested]))
    cross_validate("pave", data, replace(SMALL, rounds=1, epochs=1), tmp_path)
    assert explain_shapley(tmp_path, data, tmp_path)["samples"] == tested
    assert pq.read_table(tmp_path / "shapley_importance.parquet")["group"].to_pylist() == ["all"] * tested
    tables = assess_faithfulness({"pave": tmp_path}, data, tmp_path)
    assert tables["faithfulness"]["gain_error"].to_pylist() == [None] * 5 * tested
    assert tables["agreement"]["spearman"].to_pylist() == [None] * 3 * tested
    assert not any(map(len, assess_faithfulness({}, data, tmp_path).values()))


def test_rank_correlation_gives_ties_their_mean_rank():
    assert faithfulness.spearman(np.array([0.0, 0, 5, 9]), np.array([1.0, 2, 3, 40])) == pytest.approx(
        0.9**0.5
    )
