"""Deletion curves: take away the variables that an explanation ranks highest, and watch the output."""

from typing import Any

import numpy as np

from pave_model.data import Dataset
from pave_model.explain.importances import SIGNED
from pave_model.explain.masks import players, score_masks
from pave_model.interface import Model

STEPS = 10  # deletes a tenth of a sample's variables at a time
RANDOM_ORDERS = 4
Curves = dict[tuple[str, str], np.ndarray]  # by test and method, as [samples, STEPS + 1]


def deletion_curves(
    model: Model, data: Dataset, scores: dict[str, np.ndarray], random: np.random.Generator
) -> Curves:
    """How far each sample's output moves, for each method's scores as [samples, variables].

    The test "size" deletes the largest absolute scores first, and measures the absolute change.
    The test "direction" deletes the most positive first, and measures the fall.
    """
    priorities = {("size", method): np.abs(score) for method, score in scores.items()}
    priorities |= {("direction", method): score for method, score in scores.items() if method in SIGNED}

    def masks(row: int, columns: np.ndarray) -> np.ndarray:
        keys = np.array([priority[row, columns] for priority in priorities.values()])
        keys = np.vstack([keys, np.zeros((RANDOM_ORDERS, len(columns)))])
        place = np.lexsort((random.random(keys.shape), -keys)).argsort()  # ties fall at random
        deleted = -(-np.arange(STEPS + 1) * len(columns) // STEPS)
        return np.concatenate([order >= deleted[:, None] for order in place])

    scored = score_masks(model, data, (masks(*each) for each in enumerate(players(model, data))))
    own = data.labels if data.target == "multiclass" else np.zeros(len(data), dtype=int)
    outputs = np.array(
        [each[:, index].reshape(-1, STEPS + 1) for each, index in zip(scored, own, strict=True)]
    )
    fall = outputs[:, :, :1] - outputs
    change = {"size": np.abs(fall), "direction": fall}
    curves = {key: change[key[0]][:, place] for place, key in enumerate(priorities)}
    return curves | {(test, "random"): each[:, -RANDOM_ORDERS:].mean(1) for test, each in change.items()}


def curve_rows(curves: Curves) -> list[dict[str, Any]]:
    return [
        {"test": test, "method": method, "deleted": step / STEPS, "change": at.mean(), "error": _error(at)}
        for (test, method), curve in curves.items()
        for step, at in enumerate(curve.T)
    ]


def area_rows(curves: Curves) -> list[dict[str, Any]]:
    """Each curve's area, beside that of random deletion on the same samples."""
    areas = {key: (curve[:, 1:] + curve[:, :-1]).mean(1) / 2 for key, curve in curves.items()}
    rows = []
    for (test, method), area in areas.items():
        gain = area - areas[test, "random"]
        if method != "random":
            error = _error(gain)
            rows.append(
                {
                    "test": test,
                    "method": method,
                    "samples": len(area),
                    "area": area.mean(),
                    "random_area": areas[test, "random"].mean(),
                    "gain": gain.mean(),
                    "gain_error": error,
                    "beats_random": error is not None and bool(gain.mean() > 2 * error),
                }
            )
    return rows


def _error(values: np.ndarray) -> float | None:
    """The standard error of the mean."""
    return float(values.std(ddof=1) / np.sqrt(len(values))) if len(values) > 1 else None
