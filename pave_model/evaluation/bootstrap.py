"""Metrics under a bootstrap over matched sets or patients.

A draw is a count for each group. Every round and every model sees the same draws, so a sample that is
tested in two rounds is drawn for both or neither, and differences between models are paired. Each metric
is a function of a few weighted totals, so all draws together cost a sparse matrix product.
"""

import warnings
from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array

from pave_model.evaluation.scored import Scored

DRAWS_AT_ONCE = 251  # Rows whose length is a power of two would contend for the same lines of cache.

Figures = dict[str, np.ndarray]


def draw_counts(groups: int, draws: int, seed: int) -> np.ndarray:
    """[groups, 1 + draws]. The first column is the data as it is."""
    random = np.random.default_rng(seed)
    counts = np.ones((groups, 1 + draws), dtype=np.uint8)
    for draw in range(1, 1 + draws):
        counts[:, draw] = np.bincount(random.integers(groups, size=groups), minlength=groups)
    return counts


def resample(scored: Scored, target: str, counts: np.ndarray) -> Figures:
    """Each metric as [rounds, columns of `counts`], NaN where it is undefined."""
    rounds = []
    for one_round in scored.rounds():
        present, group = np.unique(one_round.group, return_inverse=True)
        with np.errstate(divide="ignore", invalid="ignore"):
            blocks = [
                _METRICS[target](one_round, _Totals(group, counts[present, start : start + DRAWS_AT_ONCE]))
                for start in range(0, counts.shape[1], DRAWS_AT_ONCE)
            ]
        rounds.append({name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]})
    return {name: np.stack([figures[name] for figures in rounds]) for name in rounds[0]} if rounds else {}


def interval(figures: np.ndarray) -> dict[str, float | None]:
    """The mean over rounds, its standard deviation over rounds, and its 95% percentile interval."""
    # A figure may be undefined throughout.
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        means = np.nanmean(figures, axis=0)
        low, high = np.nanquantile(means[1:], [0.025, 0.975])
        values = {"estimate": means[0], "sd": np.nanstd(figures[:, 0], ddof=1), "low": low, "high": high}
    return {name: float(value) if np.isfinite(value) else None for name, value in values.items()}


class _Totals:
    def __init__(self, group: np.ndarray, counts: np.ndarray) -> None:
        # Running totals are several times quicker on integers.
        self.group, self.counts, self.weights = group, counts.astype(np.int32), counts.astype(np.float64)

    def by_bin(self, among: np.ndarray, bins: np.ndarray, size: int) -> np.ndarray:
        """[size, draws]: the rows `among` in each of `bins`, each counted as often as its group was drawn."""
        entries = np.ones(among.sum(), np.int32), (bins[among], self.group[among])
        totals: np.ndarray = csr_array(entries, shape=(size, len(self.counts))) @ self.counts
        return totals

    def mean(self, values: np.ndarray, among: np.ndarray | None = None) -> np.ndarray:
        among = np.ones(len(values), dtype=bool) if among is None else among
        total, count = (np.bincount(self.group, part) @ self.weights for part in (values * among, among))
        return total / count


def _binary(scored: Scored, totals: _Totals) -> Figures:
    is_case = scored.label == 1
    # Only the cases' scores are thresholds at which a curve moves. Level 0 is the highest.
    levels = np.unique(-scored.score[is_case])
    level, size = np.searchsorted(levels, -scored.score), len(levels) + 1
    cases, controls = totals.by_bin(is_case, level, size), totals.by_bin(~is_case, level, size)
    tied = totals.by_bin(~is_case & np.isin(-scored.score, levels), level, size)
    caught, false_alarms = cases.cumsum(0, np.int32), controls.cumsum(0, np.int32)
    pairs = caught[-1].astype(np.float64) * false_alarms[-1]
    precision = caught / np.maximum(caught + false_alarms, 1)
    figures = {
        "auroc": 1 - _weighted_total(2 * false_alarms - tied, cases) / (2 * pairs),
        "auprc": np.where(pairs > 0, _weighted_total(precision, cases) / caught[-1], np.nan),
        "brier": totals.mean((scored.score - is_case) ** 2),
    }
    if scored.alert is not None:
        figures["sensitivity"] = totals.mean(scored.alert, is_case)
        figures["specificity"] = totals.mean(~scored.alert, ~is_case)
    return figures


def _weighted_total(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.einsum("ld,ld->d", values, weights, dtype=np.float64)


def _regression(scored: Scored, totals: _Totals) -> Figures:
    error = scored.score - scored.label
    return {"mae": totals.mean(np.abs(error)), "mse": totals.mean(error**2)}


def _multiclass(scored: Scored, totals: _Totals) -> Figures:
    classes, chosen = scored.score.shape[1], scored.score.argmax(1)
    every = np.ones(len(chosen), dtype=bool)
    actual, predicted = totals.by_bin(every, scored.label, classes), totals.by_bin(every, chosen, classes)
    right = totals.by_bin(chosen == scored.label, chosen, classes)

    def class_mean(denominator: np.ndarray, among: np.ndarray) -> np.ndarray:
        return (right / np.maximum(denominator, 0.5)).sum(0) / (among > 0).sum(0)

    return {
        "balanced_accuracy": class_mean(actual, actual),
        "precision": class_mean(predicted, actual + predicted),
        "recall": class_mean(actual, actual + predicted),
        "f1": class_mean((actual + predicted) / 2, actual + predicted),
    }


_METRICS: dict[str, Callable[[Scored, _Totals], Figures]] = {
    "binary": _binary,
    "regression": _regression,
    "multiclass": _multiclass,
}
