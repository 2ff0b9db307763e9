"""Logistic regression on columns, rare codes and products of columns, under Gaussian priors."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import optimize, sparse, special

_INTERCEPT_SPREAD = 1.0  # around the training log odds
_MOST_STEPS = 300


class Weights(NamedTuple):
    """Either the weights themselves, or the variance of each one's prior."""

    intercept: np.ndarray  # [1]
    single: np.ndarray
    rare: np.ndarray
    pair: np.ndarray  # [paired, paired], symmetric


@dataclass(frozen=True)
class Regression:
    columns: np.ndarray  # [samples, columns]
    rare: sparse.csr_array
    labels: np.ndarray
    paired: np.ndarray  # [samples, paired]

    def logits(self, weights: Weights) -> np.ndarray:
        # Not einsum: with no pairs it reads unset memory, which now and then holds a NaN.
        products = (self.paired @ weights.pair * self.paired).sum(1)
        singles = self.columns @ weights.single + self.rare @ weights.rare
        return special.logit(self.labels.mean()) + weights.intercept + singles + products

    def solve(self, single: np.ndarray, rare: np.ndarray, pair: np.ndarray, start: Weights | None) -> Weights:
        """The most probable weights under these prior variances. The problem is convex."""
        priors = Weights(np.array([_INTERCEPT_SPREAD**2]), single, rare, pair)
        spread = np.sqrt(_flat(priors))
        cuts = np.cumsum([each.size for each in priors])[:-1]

        def weights_at(point: np.ndarray) -> Weights:
            parts = np.split((point * spread).astype(np.float32), cuts)
            return Weights(*(part.reshape(prior.shape) for part, prior in zip(parts, priors, strict=True)))

        def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
            logits = self.logits(weights_at(point)).astype(float)
            errors = (special.expit(logits) - self.labels).astype(np.float32)
            slopes = Weights(
                errors.sum(keepdims=True),
                errors @ self.columns,
                self.rare.T @ errors,
                (self.paired.T * errors) @ self.paired,
            )
            misfit = (np.logaddexp(0, logits) - self.labels * logits).sum()
            return misfit + point @ point / 2, _flat(slopes) * spread + point

        point = np.zeros(len(spread))
        if start is not None:
            known = _flat(start._replace(pair=np.zeros(0)))
            point[: len(known)] = known / spread[: len(known)]
        options = {"maxiter": _MOST_STEPS, "ftol": 1e-6}
        return weights_at(optimize.minimize(loss, point, jac=True, method="L-BFGS-B", options=options).x)


def _flat(weights: Weights) -> np.ndarray:
    return np.concatenate([each.ravel() for each in weights], dtype=float)
