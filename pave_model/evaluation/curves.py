"""Curves on fixed grids and in bins, so that no point is one patient."""

from typing import Any

import numpy as np
from scipy.special import logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import precision_recall_curve, roc_curve

from pave_model.evaluation.scored import Scored
from pave_model.metrics import confusion_matrix

GRID = np.linspace(0, 1, 51)
BINS = 10
SMALLEST_BIN = 10


def curves(scored: Scored, target: str) -> list[dict[str, Any]]:
    """Rows of `curve`, `x`, `y` and, for bins, `count`."""
    if target == "multiclass":
        counts = confusion_matrix(scored.label, scored.score)
        return [
            {"curve": "confusion", "x": float(predicted), "y": float(actual), "count": int(count)}
            for (actual, predicted), count in np.ndenumerate(counts)
        ]
    return _calibration(scored) + (_ranking_curves(scored) if target == "binary" else [])


def calibration_slope(scored: Scored) -> float | None:
    """The slope of the outcome on the score's logit, over all rounds: 1 is right, and less is overconfident."""
    logits = logit(np.clip(scored.score, 1e-7, 1 - 1e-7))
    cases, controls = logits[scored.label == 1], logits[scored.label == 0]
    # Where the scores separate the outcomes, the slope has no finite estimate.
    if not (len(cases) and len(controls) and cases.min() < controls.max() and controls.min() < cases.max()):
        return None
    fit = LogisticRegression(C=1e8, solver="newton-cholesky").fit(
        logits[:, None] - logits.mean(), scored.label
    )
    return float(fit.coef_[0, 0])


def _calibration(scored: Scored) -> list[dict[str, Any]]:
    """Mean outcome against mean score, in bins of about equal size. Equal scores share a bin."""
    bins = int(np.clip(len(np.unique(scored.sample_id)) // SMALLEST_BIN, 1, BINS))
    bin_of = np.searchsorted(np.quantile(scored.score, np.arange(1, bins) / bins), scored.score)
    return [
        {"curve": "calibration", "x": part.score.mean(), "y": part.label.mean(), "count": len(part.label)}
        for part in (scored.where(bin_of == index) for index in np.unique(bin_of))
    ]


def _ranking_curves(scored: Scored) -> list[dict[str, Any]]:
    """The rounds' ROC and precision-recall curves, averaged vertically."""
    heights: dict[str, list[np.ndarray]] = {"roc": [], "precision_recall": []}
    for one_round in scored.rounds():
        if len(np.unique(one_round.label)) == 2:
            heights["roc"].append(np.interp(GRID, *roc_curve(one_round.label, one_round.score)[:2]))
            precision, recall = (
                part[-2::-1] for part in precision_recall_curve(one_round.label, one_round.score)[:2]
            )
            heights["precision_recall"].append(precision[np.searchsorted(recall, GRID)])
    return [
        {"curve": name, "x": x, "y": y, "count": None}
        for name, rounds in heights.items()
        if rounds
        for x, y in zip(GRID, np.mean(rounds, axis=0), strict=True)
    ]
