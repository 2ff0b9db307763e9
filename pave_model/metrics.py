"""Test metrics for each kind of target. A figure that is undefined is None."""

from collections.abc import Callable, Sequence
from statistics import fmean, stdev

import numpy as np

Figures = dict[str, float | None]

# Models are chosen and ranked by the first.
MAIN_METRICS = {
    "binary": ("auroc", "auprc"),
    "regression": ("mae",),
    "multiclass": ("balanced_accuracy", "f1"),
}


def _binary(labels: np.ndarray, scores: np.ndarray) -> Figures:
    """As scikit-learn defines them. Importing it would cost each training process a second."""
    if len(np.unique(labels)) < 2:
        return {"auroc": None, "auprc": None}
    rank = np.unique(-scores, return_inverse=True)[1]
    cases, controls = np.bincount(rank, labels), np.bincount(rank, 1 - labels)
    found, flagged = cases.cumsum(), (cases + controls).cumsum()
    return {
        "auroc": float((controls * (found - cases / 2)).sum() / (cases.sum() * controls.sum())),
        "auprc": float((cases * found / flagged).sum() / cases.sum()),
    }


def _regression(labels: np.ndarray, scores: np.ndarray) -> Figures:
    if not len(labels):
        return {"mae": None, "mse": None}
    return {"mae": float(np.abs(scores - labels).mean()), "mse": float(np.square(scores - labels).mean())}


def confusion_matrix(labels: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Counts of samples, as [true class, class with the highest score]."""
    classes = scores.shape[1]
    return np.bincount(labels * classes + scores.argmax(1), minlength=classes**2).reshape(classes, classes)


def _multiclass(labels: np.ndarray, scores: np.ndarray) -> Figures:
    """Means over the classes that occur or are predicted; for balanced accuracy, over those that occur."""
    if not len(labels):
        return dict.fromkeys(("precision", "recall", "f1", "balanced_accuracy"))
    counts = confusion_matrix(labels, scores)
    right, true, predicted = counts.diagonal(), counts.sum(1), counts.sum(0)
    seen = true + predicted > 0
    recall = right / np.maximum(true, 1)
    return {
        "precision": float((right / np.maximum(predicted, 1))[seen].mean()),
        "recall": float(recall[seen].mean()),
        "f1": float((2 * right[seen] / (true + predicted)[seen]).mean()),
        "balanced_accuracy": float(recall[true > 0].mean()),
    }


METRICS: dict[str, Callable[[np.ndarray, np.ndarray], Figures]] = {
    "binary": _binary,
    "multiclass": _multiclass,
    "regression": _regression,
}


def summarise(rounds: Sequence[Figures]) -> Figures:
    """Each figure's mean and sample standard deviation over the rounds that define it."""
    summary: Figures = {}
    for name in rounds[0]:
        values = [value for figures in rounds if (value := figures[name]) is not None]
        summary[name] = fmean(values) if values else None
        summary[f"{name}_sd"] = stdev(values) if len(values) > 1 else None
    return summary
