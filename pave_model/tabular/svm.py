"""A support vector machine on each variable's minimum and maximum."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.svm import SVC

from pave_model.outcome import Outcome
from pave_model.tabular.model import Arrays, Table, TabularModel, best_of
from pave_model.tabular.summaries import CELLS_PER_PART, dense

KERNELS = {
    "rbf": (1.0, 0.1, 3.0),
    "linear": (0.003, 0.03),
    "poly": (0.1, 1.0),
    "sigmoid": (0.03, 0.3),
}  # their Cs
# Training time grows with the square of the samples.
MOST_SEARCHED = 4_000
MOST_FITTED = 20_000


class SupportVectors(TabularModel):
    @classmethod
    def learn(
        cls, train: Table, validation: Table, outcome: Outcome, seed: int
    ) -> tuple[Arrays, dict[str, Any]]:
        searched = _at_most(MOST_SEARCHED, train, seed)
        rows = sparse.csr_matrix(searched.features, dtype=float)
        gamma = 1 / (float(rows.power(2).mean(0).sum() - np.square(rows.mean(0)).sum()) or 1)

        def fit(kernel: str, C: float, table: Table) -> SVC:
            coef0 = float(kernel == "poly")
            return SVC(kernel=kernel, C=C, gamma=gamma, coef0=coef0, class_weight="balanced").fit(*table)

        fits = (fit(kernel, C, searched) for kernel, strengths in KERNELS.items() for C in strengths)
        best = best_of(fits, SVC.decision_function, validation, outcome.target)
        if len(train.labels) > len(searched.labels):
            best = fit(best.kernel, best.C, _at_most(MOST_FITTED, train, seed))

        # Platt's scaling, on margins that the fit has not seen wherever there are some.
        held_out = validation if len(np.unique(validation.labels)) > 1 else searched
        platt = LogisticRegression(C=10).fit(
            best.decision_function(held_out.features)[:, None], held_out.labels
        )
        vectors, weights = (
            (best.coef_, [[1.0]]) if best.kernel == "linear" else (best.support_vectors_, best.dual_coef_)
        )
        vectors = sparse.csr_matrix(vectors, dtype=float)
        arrays = {
            **{name: getattr(vectors, name) for name in ("data", "indices", "indptr")},
            "shape": np.array(vectors.shape),
            "weights": platt.coef_[0] * dense(weights)[0],
            "bias": platt.coef_[0] * best.intercept_ + platt.intercept_,
        }
        return arrays, {"kernel": best.kernel, "C": best.C, "gamma": gamma, "coef0": best.coef0}

    @cached_property
    def _vectors(self) -> Any:
        parts = tuple(self.arrays[name] for name in ("data", "indices", "indptr"))
        vectors = sparse.csr_matrix(parts, shape=tuple(self.arrays["shape"]))
        return vectors.toarray() if np.prod(vectors.shape) <= CELLS_PER_PART else vectors

    def score(self, features: np.ndarray) -> np.ndarray:
        weights, options = self.arrays["weights"], {name: self.chosen[name] for name in ("gamma", "coef0")}
        parts = np.array_split(features.astype(float), 1 + len(features) * len(weights) // CELLS_PER_PART)
        margins = [
            pairwise_kernels(part, self._vectors, self.chosen["kernel"], filter_params=True, **options)
            @ weights
            for part in parts
        ]
        return np.concatenate(margins) + self.arrays["bias"]


def _at_most(count: int, table: Table, seed: int) -> Table:
    """A random subset that keeps each class's share, and at least one of its samples."""
    order = np.random.default_rng(seed).permutation(len(table.labels))
    classes = (order[table.labels[order] == label] for label in (0, 1))
    rows = np.concatenate([each[: -(-len(each) * count // len(order))] for each in classes])
    return Table(table.features[rows], table.labels[rows])


MODEL = SupportVectors
