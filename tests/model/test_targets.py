"""Metrics of the multi-class and regression targets, and the split by rows."""

import json
from dataclasses import replace

import numpy as np
import pyarrow.parquet as pq
import pytest
from sklearn.metrics import balanced_accuracy_score, precision_recall_fscore_support

from pave_model import Dataset, ModelError, cross_validate
from pave_model.metrics import METRICS
from tests.model.cohorts import SMALL, changed, cohort, tables


@pytest.mark.filterwarnings("ignore:y_pred contains classes")
def test_multiclass_figures_are_scikit_learns_macro_means():
    random = np.random.default_rng(0)
    # Class 0 is never predicted, class 3 never occurs, and class 4 does neither.
    labels, predicted = random.integers(3, size=50), random.integers(1, 4, size=50)
    macro = precision_recall_fscore_support(labels, predicted, average="macro", zero_division=0)[:3]
    figures = METRICS["multiclass"](labels, np.eye(5)[predicted])
    assert list(figures.values()) == pytest.approx([*macro, balanced_accuracy_score(labels, predicted)])


@pytest.mark.parametrize(("target", "shape"), [("multiclass", (0, 3)), ("regression", (0,))])
def test_an_empty_test_fold_has_no_figures(target, shape):
    assert set(METRICS[target](np.zeros(0, int), np.zeros(shape)).values()) == {None}


def test_the_confusion_matrix_sums_over_rounds(tmp_path):
    data = replace(cohort([5] * 36), target="multiclass", classes=("a", "b", "c"), label=np.arange(36) % 3)
    metrics = cross_validate("ann", data, replace(SMALL, epochs=1), tmp_path)
    assert metrics["classes"] == ["a", "b", "c"]
    assert np.sum(metrics["confusion"], 1).tolist() == [12, 12, 12]


def test_only_a_split_by_rows_may_put_a_patient_in_several_folds(tmp_path):
    samples, events = tables([5] * 24)
    pq.write_table(changed(samples, subject_id=["one"] * 24), tmp_path / "samples.parquet")
    pq.write_table(events, tmp_path / "events.parquet")

    def run(**about):
        (tmp_path / "cohort.json").write_text(json.dumps({"format": 1, **about}))
        return cross_validate("lr", Dataset.read(tmp_path), replace(SMALL, rounds=1), tmp_path / "lr")

    for about in ({}, {"split": "subjects"}):
        with pytest.raises(ModelError, match="two folds"):
            run(**about)
    assert run(split="rows")["samples"] == 24


@pytest.mark.parametrize(
    ("target", "message"), [("regression", "1 samples have a label"), ("count", "target must")]
)
def test_an_unusable_target_is_named(target, message):
    samples, events = tables([5, 5])
    with pytest.raises(ModelError, match=message):
        Dataset.from_tables(changed(samples, label=[1.0, np.nan]), events, target=target)
