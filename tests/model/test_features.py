"""Summaries, time bins and the array forms of fitted models, against worked-out cases."""

import tracemalloc

import numpy as np
import pytest
import torch
from sklearn.ensemble import RandomForestClassifier
from sklearn.svm import SVC

from pave_model import Dataset
from pave_model.binned.grid import Grids
from pave_model.encoding import StandardEncoding
from pave_model.outcome import Outcome
from pave_model.tabular import rf, summaries, svm
from pave_model.tabular.model import Table
from tests.model.cohorts import START, cohort, patients

CPU = torch.device("cpu")
STREAM = [
    (0, "a", 4),
    (6, "a", 2),
    (20, "b", 7),
    (40, "a", 9),
    (41, "c", None),
    (48, "a", 5),
    (48, "c", None),
]


def test_summaries_of_a_worked_out_stream():
    data = patients(STREAM, [])
    pytest.importorskip("lightgbm")
    from pave_model.tabular import boosting

    names = boosting.Boosting.SUMMARIES
    row, empty = summaries.summary_table(data, boosting.Unscaled.fit(data), names, np.nan)
    a, b = (dict(zip(names, each, strict=True)) for each in row[:-5].reshape(2, -1))
    assert a == pytest.approx(
        {
            **{"minimum": 2, "maximum": 9, "mean": 5, "deviation": 6.5**0.5, "count": np.log(5), "total": 20},
            **{"first": 4, "last": 5, "previous": 9, "change": 1, "staleness": 0},
            **{"first_quarter": 3, "last_quarter": 7, "recent": 5},
        }
    )
    assert [b["previous"], b["recent"], b["staleness"]] == pytest.approx([7, 7, 28 / 48])
    assert row[-5:] == pytest.approx([0, 0, 1, 0, np.log(3)])  # a woman of 60, with the code twice
    assert np.isnan(empty[:-5]).all() and empty[-1] == 0


def test_the_table_is_the_same_in_parts_and_as_a_sparse_matrix(stream_data, monkeypatch):
    arguments = stream_data, StandardEncoding.fit(stream_data), summaries.RICH, np.nan
    whole = summaries.summary_table(*arguments)
    monkeypatch.setattr(summaries, "EVENTS_PER_PART", 20)
    monkeypatch.setattr(summaries, "MAX_DENSE_CODES", 0)
    np.testing.assert_array_equal(summaries.summary_table(*arguments).toarray(), whole)


def test_thousands_of_codes_never_fill_a_whole_table():
    data = cohort([10] * 8000, codes=5000)
    encoding = StandardEncoding.fit(data)
    tracemalloc.start()
    table = summaries.summary_table(data, encoding, summaries.RICH, 0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < np.prod(table.shape) * 4 / 2


def test_bins_hold_means_and_carry_them_forward():
    data = patients(STREAM)
    encoding = StandardEncoding.fit(data)
    (grid,) = Grids(data, encoding, CPU, bins=4, width=8).batches()
    assert grid.mask[0].T.tolist() == [[1, 0, 0, 1], [0, 1, 0, 0]]
    assert grid.values[0, :, 0] * 6.5**0.5 == pytest.approx([-2, 0, 0, 2], abs=1e-6)
    assert grid.carried()[0, :, 0] * 6.5**0.5 == pytest.approx([-2, -2, -2, 2], abs=1e-6)
    assert grid.present_codes()[1].flatten().tolist() == [0, 0, 0, 2]


@pytest.mark.parametrize(("unit", "window_hours"), [("h", 48), ("s", 48 / 3600)])
def test_evenly_spaced_events_fill_one_bin_each(unit, window_hours):
    times = START + np.arange(48).astype(f"m8[{unit}]")
    events = {"sample_id": [0] * 48, "time": times, "variable": ["a"] * 48, "value": np.arange(48.0)}
    data = Dataset.from_tables({"sample_id": [0]}, events, window_hours=window_hours)
    assert Grids(data, StandardEncoding.fit(data), CPU, bins=48, width=8).bin.tolist() == list(range(48))


def random_table(rows):
    random = np.random.default_rng(rows)
    features = random.normal(size=(rows, 4)).astype(np.float32)
    return Table(features, (features[:, 0] + features[:, 1] ** 2 + random.normal(size=rows) > 1).astype(int))


def test_a_forest_of_arrays_votes_as_scikit_learns_does():
    train, other = random_table(200), random_table(600)
    forest = RandomForestClassifier(10, random_state=0).fit(train.features, 2 * train.labels)
    votes = rf.mean_leaf(rf.flattened(forest, Outcome("multiclass", 3)), other.features)
    np.testing.assert_allclose(votes[:, [0, 2]], forest.predict_proba(other.features), atol=1e-6)
    assert not votes[:, 1].any()


@pytest.mark.parametrize("kernel", svm.KERNELS)
def test_an_svm_of_arrays_gives_scikit_learns_margins_as_calibrated_logits(kernel, monkeypatch):
    monkeypatch.setattr(svm, "KERNELS", {kernel: (0.3,)})
    monkeypatch.setattr(svm, "MOST_SEARCHED", 50)
    train, validation = random_table(200), random_table(300)
    arrays, chosen = svm.SupportVectors.learn(train, validation, Outcome(), seed=0)
    logits = svm.SupportVectors(None, Outcome(), arrays, chosen).score(validation.features)
    margins = SVC(**chosen, class_weight="balanced").fit(*train).decision_function(validation.features)
    assert np.corrcoef(logits, margins)[0, 1] == pytest.approx(1, abs=1e-5)
    assert Outcome().scores(logits).mean() == pytest.approx(validation.labels.mean(), abs=1e-3)
