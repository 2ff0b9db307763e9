"""Test metrics for each kind of target. A figure that is undefined is None."""

from collections.abc import Callable, Sequence
from statistics import fmean, stdev

import numpy as np
from sklearn.metrics import average_precision_score, roc_auc_score

Figures = dict[str, float | None]


def _binary(labels: np.ndarray, scores: np.ndarray) -> Figures:
    if len(np.unique(labels)) < 2:
        return {"auroc": None, "auprc": None}
    return {
        "auroc": float(roc_auc_score(labels, scores)),
        "auprc": float(average_precision_score(labels, scores)),
    }


METRICS: dict[str, Callable[[np.ndarray, np.ndarray], Figures]] = {"binary": _binary}


def summarise(rounds: Sequence[Figures]) -> Figures:
    """Each figure's mean and sample standard deviation over the rounds that define it."""
    summary: Figures = {}
    for name in rounds[0]:
        values = [value for figures in rounds if (value := figures[name]) is not None]
        summary[name] = fmean(values) if values else None
        summary[f"{name}_sd"] = stdev(values) if len(values) > 1 else None
    return summary
