"""LightGBM on rich summaries of each variable."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import lightgbm
import numpy as np

from pave_model.cores import check_stopped
from pave_model.data import Dataset
from pave_model.encoding import Encoding
from pave_model.outcome import Outcome
from pave_model.tabular.model import Arrays, Table, TreeModel
from pave_model.tabular.summaries import RICH

MOST_TREES = 2000
UNCHECKED_TREES = 200  # with no validation fold to stop on
# Rounds without a gain in validation loss of at least so much. With a tree for each class in each round,
# classes that are easy to tell apart would otherwise pile up trees for vanishing gains.
STOPPING = {"binary": (100, 1e-5), "regression": (100, 1e-5), "multiclass": (20, 2e-3)}
_SHARED = {"max_bin": 63, "bagging_fraction": 0.8, "bagging_freq": 1, "lambda_l2": 10}
_REPEATABLE = {"deterministic": True, "force_col_wise": True, "verbosity": -1}
PARAMETERS: dict[str, dict[str, Any]] = {
    "binary": {"objective": "binary", "learning_rate": 0.02, "num_leaves": 16, "feature_fraction": 0.15},
    "multiclass": {
        "objective": "multiclass",
        "learning_rate": 0.1,
        "num_leaves": 16,
        "feature_fraction": 0.2,
    },
    "regression": {
        "objective": "huber",
        "alpha": 0.15,  # in standard deviations of the label: close to MAE, and quicker to converge
        "learning_rate": 0.1,
        "num_leaves": 16,
        "feature_fraction": 0.3,
        "max_bin": 127,
    },
}


@dataclass(frozen=True)
class Unscaled(Encoding):
    """Trees need no scaling, and a total, such as of urine, means something only in its own unit."""

    def values(self, data: Dataset, tokens: np.ndarray) -> np.ndarray:
        return data.value


class Boosting(TreeModel):
    ENCODING = Unscaled
    SUMMARIES = (*RICH, "total", "change")
    MISSING = np.nan

    @classmethod
    def learn(
        cls, train: Table, validation: Table, outcome: Outcome, seed: int
    ) -> tuple[Arrays, dict[str, Any]]:
        parameters = {
            **_SHARED,
            **_REPEATABLE,
            **PARAMETERS[outcome.target],
            "num_class": outcome.size,
            "seed": seed,
        }
        parameters["min_data_in_leaf"] = int(np.clip(len(train.labels) // 20, 1, 30))
        learned = lightgbm.Dataset(*train)
        if len(validation.labels):
            patience, gain = STOPPING[outcome.target]
            stop = lightgbm.early_stopping(patience, verbose=False, min_delta=gain)
            booster = lightgbm.train(
                parameters,
                learned,
                MOST_TREES,
                [learned.create_valid(*validation)],
                callbacks=[stop, lambda _: check_stopped()],
            )
        else:
            booster = lightgbm.train(parameters, learned, UNCHECKED_TREES)
        text = np.frombuffer(booster.model_to_string().encode(), dtype=np.uint8)
        return {"text": text, "gain": booster.feature_importance("gain")}, {"trees": booster.num_trees()}

    @cached_property
    def _booster(self) -> lightgbm.Booster:
        return lightgbm.Booster(model_str=self.arrays["text"].tobytes().decode())

    def score(self, features: np.ndarray) -> np.ndarray:
        return np.asarray(self._booster.predict(features, raw_score=True))


MODEL = Boosting
