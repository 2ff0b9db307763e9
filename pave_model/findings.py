"""Findings: a variable in one of five ranges, or a Boolean event."""

from collections.abc import Sequence

import numpy as np

from pave_model.data import Dataset, offsets_of

RANGES = ("very low", "low", "normal", "high", "very high", "present")
_NORMAL, _PRESENT = RANGES.index("normal"), RANGES.index("present")

# Per variable: very low < [0] <= low < [1] <= normal <= [2] < high <= [3] < very high.
# None is a range that no value reaches.
Edges = dict[str, list[float | None]]


def fit_edges(train: Dataset) -> Edges:
    """Splits the values on each side of the normal range at their median.

    A variable with no normal range takes the middle half of its values for one.
    """
    train = train.keep_events(~np.isnan(train.value))
    by_variable = train.value[np.argsort(train.variable, kind="stable")]
    offsets = offsets_of(np.bincount(train.variable, minlength=len(train.variables)))
    edges: Edges = {}
    for name, values in zip(train.variables, np.split(by_variable, offsets[1:-1]), strict=False):
        if not len(values):
            continue
        low, high = train.normal_ranges.get(name, (None, None))
        if low is None and high is None:
            low, high = np.quantile(values, [0.25, 0.75]).tolist()
        very_low = None if low is None else _median(values[values < low])
        very_high = None if high is None else _median(values[values > high])
        edges[name] = [very_low, low, high, very_high]
    return edges


def _median(values: np.ndarray) -> float | None:
    return float(np.median(values)) if len(values) else None


def findings_of(data: Dataset, edges: Edges) -> np.ndarray:
    """Each event's finding, as its variable's index times len(RANGES), plus its range's."""
    level = ranges_of(data.value, edge_table(edges, data.variables)[data.variable])
    return data.variable.astype(np.int64) * len(RANGES) + level


def edge_table(edges: Edges, variables: Sequence[str]) -> np.ndarray:
    """[variables, 4], with NaN for None."""
    return np.array([edges.get(name, [None] * 4) for name in variables], dtype=float).reshape(-1, 4)


def ranges_of(values: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """Each value's position in RANGES. `limits` has its four edges along a further, last axis."""
    value = values[..., None]
    level = _NORMAL - (value < limits[..., :2]).sum(-1) + (value > limits[..., 2:]).sum(-1)
    return np.where(np.isnan(values), _PRESENT, level)


def range_names(variables: tuple[str, ...]) -> list[tuple[str, str]]:
    """The variable and range of each number that `findings_of` gives."""
    return [(variable, words) for variable in variables for words in RANGES]
