"""A random forest on each variable's minimum and maximum, kept as flat arrays of nodes."""

from typing import Any

import numpy as np
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from pave_model.cores import cores
from pave_model.data import offsets_of
from pave_model.outcome import Outcome
from pave_model.tabular.model import Arrays, Table, TreeModel, best_of
from pave_model.tabular.summaries import dense

TREES = 200
LEAF_SIZES = (5, 2, 15)
MOST_PER_TREE = 20_000  # samples, which bounds a tree's size
SMOOTHING = 1e-3  # keeps the logit of a unanimous vote finite
ROWS_PER_PASS = 256  # whose features and nodes stay in the cache


class Forest(TreeModel):
    @classmethod
    def learn(
        cls, train: Table, validation: Table, outcome: Outcome, seed: int
    ) -> tuple[Arrays, dict[str, Any]]:
        fits = ((_grown(train, outcome, size, seed), {"leaf_size": size}) for size in LEAF_SIZES)
        return best_of(
            fits, lambda fit, rows: _outputs(fit[0], rows, outcome.target), validation, outcome.target
        )

    def score(self, features: np.ndarray) -> np.ndarray:
        return _outputs(self.arrays, features, self.outcome.target)


def _grown(train: Table, outcome: Outcome, leaf_size: int, seed: int) -> Arrays:
    options = {
        "min_samples_leaf": leaf_size,
        "max_samples": min(len(train.labels), MOST_PER_TREE),
        "random_state": seed,
        "n_jobs": cores(),
    }
    if outcome.target == "regression":
        forest = RandomForestRegressor(TREES // 2, max_features=0.25, **options)
    else:
        forest = RandomForestClassifier(TREES, criterion="entropy", **options)
    return flattened(forest.fit(*train), outcome)


def flattened(forest: Any, outcome: Outcome) -> Arrays:
    """All trees' nodes, end to end. A leaf has a negative `feature`."""
    trees = [estimator.tree_ for estimator in forest.estimators_]
    roots = offsets_of(np.array([tree.node_count for tree in trees]))[:-1]
    children = [
        np.stack([t.children_left, t.children_right], 1) + root for t, root in zip(trees, roots, strict=True)
    ]
    values = np.concatenate([tree.value[:, 0] for tree in trees])
    if outcome.target == "multiclass":  # with a column even for a class that training lacked
        values = values @ np.eye(outcome.size)[forest.classes_]
    return {
        "roots": roots,
        "children": np.concatenate(children).astype(np.int32),
        "feature": np.concatenate([tree.feature for tree in trees]).astype(np.int32),
        "threshold": np.concatenate([tree.threshold for tree in trees]),
        "values": values[:, -outcome.size :].astype(np.float32),
        "gain": forest.feature_importances_,
    }


def mean_leaf(forest: Arrays, features: Any) -> np.ndarray:
    """[samples, outputs]: walks every tree for many samples at once, a level at a time."""
    roots, children = forest["roots"], forest["children"].ravel()
    means = []
    for first in range(0, features.shape[0], ROWS_PER_PASS):
        rows = dense(features[first : first + ROWS_PER_PASS])
        leaves = node = np.repeat(roots, len(rows))
        start, walking = np.tile(np.arange(len(rows)) * rows.shape[1], len(roots)), np.arange(len(node))
        while len(walking):
            feature = forest["feature"].take(node)
            inner = np.flatnonzero(feature >= 0)
            node, start, walking, feature = (each.take(inner) for each in (node, start, walking, feature))
            node = children.take(2 * node + (rows.take(start + feature) > forest["threshold"].take(node)))
            leaves[walking] = node
        means.append(forest["values"][leaves].reshape(len(roots), len(rows), -1).mean(0, dtype=float))
    return np.concatenate(means)


def _outputs(forest: Arrays, features: Any, target: str) -> np.ndarray:
    mean = mean_leaf(forest, features)
    if target == "regression":
        return mean[:, 0]
    logarithm = np.log(mean + SMOOTHING)
    return logarithm if target == "multiclass" else (logarithm - np.log(1 - mean + SMOOTHING))[:, 0]


MODEL = Forest
