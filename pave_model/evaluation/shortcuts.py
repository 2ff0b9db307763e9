"""Shortcut baselines: what a few numbers that say little about physiology can do on the same folds."""

import numpy as np
import pyarrow as pa
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from pave_model.crossval import score_table, split_folds
from pave_model.data import GENDERS, Dataset

MOST_COUNTED = 200  # variables


def demographics(data: Dataset, elapsed_hours: np.ndarray) -> np.ndarray:
    genders = [data.gender == code for code in range(len(GENDERS))]
    return np.stack(
        [np.nan_to_num(data.age), np.isnan(data.age), *genders, np.log1p(elapsed_hours.clip(0))], axis=1
    )


def measurement_counts(data: Dataset) -> np.ndarray:
    """How often each variable was measured, whatever its values. The rarest of many share a column."""
    rank = np.argsort(np.argsort(-np.bincount(data.variable, minlength=len(data.variables)), kind="stable"))
    columns = min(len(data.variables), MOST_COUNTED)
    cell = data.owners * columns + np.minimum(rank, columns - 1)[data.variable]
    return np.log1p(np.bincount(cell, minlength=len(data) * columns).reshape(len(data), columns))


def cross_validate_shortcut(
    data: Dataset, features: np.ndarray, rounds: int, fitted: bool = True
) -> tuple[pa.Table, pa.Table]:
    """Test and validation predictions of a linear model on `features`, or else of the one feature as it is."""
    assert data.fold is not None and data.folds is not None
    tests, validations = [], []
    for run in range(rounds):
        train, validation, test = (np.isin(data.fold, folds) for folds in split_folds(data.folds, run))
        scores = _fit_and_score(data, features, train) if fitted else features[:, 0]
        tests.append(score_table(data, run, scores).filter(test))
        validations.append(score_table(data, run, scores).filter(validation))
    return pa.concat_tables(tests), pa.concat_tables(validations)


def _fit_and_score(data: Dataset, features: np.ndarray, train: np.ndarray) -> np.ndarray:
    labels = data.labels[train]
    if data.target == "regression":
        return make_pipeline(StandardScaler(), Ridge()).fit(features[train], labels).predict(features)
    classifier = LogisticRegression(max_iter=1000) if len(np.unique(labels)) > 1 else DummyClassifier()
    model = make_pipeline(StandardScaler(), classifier).fit(features[train], labels)
    scores = np.zeros((len(data), len(data.classes)))
    scores[:, model.classes_] = model.predict_proba(features)
    return scores[:, 1] if data.target == "binary" else scores
