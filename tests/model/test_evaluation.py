import numpy as np
import pyarrow as pa
import pytest
from scipy.special import expit

from pave_model.evaluation.bootstrap import draw_counts, resample
from pave_model.evaluation.comparison import Comparison
from pave_model.evaluation.curves import calibration_slope, curves
from pave_model.evaluation.scored import Scored
from pave_model.metrics import METRICS


def scored(label, score, run=None, group=None):
    ids = np.arange(len(label))
    return Scored(ids, 0 * ids if run is None else run, ids if group is None else group, label, score)


def binary(size, signal=1.0, seed=0):
    random = np.random.default_rng(seed)
    logit = signal * random.normal(size=size)
    return (random.random(size) < expit(logit)).astype(int), expit(logit)


def row(table, **wanted):
    [found] = [r for r in table.to_pylist() if wanted.items() <= r.items()]
    return found


@pytest.mark.parametrize("target", ["binary", "regression", "multiclass"])
def test_each_draw_equals_the_plain_metric_on_the_repeated_rows(target):
    random = np.random.default_rng(0)
    label, score = {
        "binary": (random.integers(2, size=60), random.integers(8, size=60) / 8),  # with ties
        "regression": (random.normal(size=60), random.normal(size=60)),
        "multiclass": (random.integers(9, size=60), random.random((60, 12))),
    }[target]
    group, counts = np.arange(60) // 4, draw_counts(15, 300, seed=0)
    figures = resample(scored(label, score, group=group), target, counts)
    for draw in (0, 1, 299):
        rows = np.repeat(np.arange(60), counts[group, draw])
        for name, expected in METRICS[target](label[rows], score[rows]).items():
            assert figures[name][0, draw] == pytest.approx(expected)


def test_testing_a_sample_twice_does_not_narrow_the_interval():
    label, score = binary(300)
    twice = scored(np.tile(label, 2), np.tile(score, 2), np.repeat([0, 1], 300), np.tile(np.arange(300), 2))
    metrics = Comparison({"once": scored(label, score), "twice": twice}, "binary", 200).metrics()
    once, twice = (row(metrics, model=name, metric="auroc") for name in ("once", "twice"))
    assert (twice["low"], twice["high"]) == pytest.approx((once["low"], once["high"]))


def test_intervals_cover_the_truth_about_as_often_as_they_say():
    truth = METRICS["binary"](*binary(200_000))["auroc"]
    intervals = [
        row(Comparison({"m": scored(*binary(200, seed=seed))}, "binary", 200).metrics(), metric="auroc")
        for seed in range(1, 61)
    ]
    assert 52 <= sum(found["low"] <= truth <= found["high"] for found in intervals) < 60


def test_a_paired_difference_is_surer_than_either_figure():
    label, score = binary(2000, signal=2)
    blurred = score + np.random.default_rng(1).normal(scale=0.1, size=2000)
    comparison = Comparison({"a": scored(label, score), "b": scored(label, blurred)}, "binary", 200)
    a, b = (row(comparison.metrics(), model=name, metric="auroc") for name in "ab")
    difference = row(comparison.differences(), metric="auroc")
    assert a["low"] < b["high"]
    assert 0 < difference["low"] < difference["estimate"] == pytest.approx(a["estimate"] - b["estimate"])


def test_the_threshold_comes_from_the_validation_controls():
    samples = pa.table({"sample_id": range(16), "label": [0] * 10 + [1, 1, 1, 1, 0, 0]})
    validation = pa.table({"sample_id": range(11), "run": [0] * 11, "score": [*np.arange(1, 11) / 20, 0.0]})
    test = pa.table({"sample_id": range(11, 16), "run": [0] * 5, "score": [0.45, 0.46, 0.9, 0.8, 0.1]})
    metrics = Comparison({"m": Scored.of(samples, test, validation)}, "binary", 20).metrics()
    assert row(metrics, metric="sensitivity")["estimate"] == pytest.approx(2 / 3)
    assert row(metrics, metric="specificity")["estimate"] == 0.5


def test_calibration_of_true_and_of_overconfident_scores():
    label, score = binary(20_000)
    assert calibration_slope(scored(label, score)) == pytest.approx(1, abs=0.05)
    assert calibration_slope(scored(label, score**2 / (score**2 + (1 - score) ** 2))) == pytest.approx(
        0.5, abs=0.03
    )
    bins = [point for point in curves(scored(label, score), "binary") if point["curve"] == "calibration"]
    assert [point["count"] for point in bins] == [2000] * 10
    assert [point["y"] for point in bins] == pytest.approx([point["x"] for point in bins], abs=0.03)


def test_a_subgroup_with_one_outcome_has_no_figure():
    label, score = binary(50)
    comparison = Comparison({"m": scored(label, score)}, "binary", 20)
    [found] = comparison.subgroups({("Site", "A"): np.flatnonzero(label)}, ["m"]).to_pylist()
    assert (found["samples"], found["estimate"], found["low"]) == (label.sum(), None, None)
