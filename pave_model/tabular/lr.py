"""Logistic regression on each variable's minimum and maximum."""

import warnings
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from pave_model.outcome import Outcome
from pave_model.tabular.model import Arrays, Table, TabularModel, best_of

SOLVERS = ("lbfgs", "newton-cg", "liblinear", "sag", "saga")
STRENGTHS = (0.1, 0.001, 0.01, 1.0, 10.0)  # scikit-learn's C


class Logistic(TabularModel):
    @classmethod
    def learn(
        cls, train: Table, validation: Table, outcome: Outcome, seed: int
    ) -> tuple[Arrays, dict[str, Any]]:
        features = train.features.astype(float)

        def search(candidates: list[tuple[str, float]]) -> LogisticRegression:
            fits = (
                LogisticRegression(solver=solver, C=C, max_iter=200, random_state=seed).fit(
                    features, train.labels
                )
                for solver, C in candidates
            )
            return best_of(fits, LogisticRegression.decision_function, validation, outcome.target)

        # The solvers all seek the same optimum, so one of them can choose the penalty for the rest.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            C = search([(SOLVERS[0], C) for C in STRENGTHS]).C
            best = search([(solver, C) for solver in SOLVERS])
        return {"weights": best.coef_[0], "bias": best.intercept_}, {"solver": best.solver, "C": C}

    def score(self, features: np.ndarray) -> np.ndarray:
        return features @ self.arrays["weights"] + self.arrays["bias"]


MODEL = Logistic
