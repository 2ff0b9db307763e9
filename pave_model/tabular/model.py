"""What the classical models share: a search on the validation fold, and parameters saved as arrays."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self, TypeVar

import numpy as np
from safetensors.numpy import load_file, save

from pave_model.data import Dataset
from pave_model.encoding import Encoding, StandardEncoding
from pave_model.files import saved_model, write_document
from pave_model.interface import ImportanceModel, Model, require_known_variable
from pave_model.metrics import MAIN_METRICS, METRICS
from pave_model.outcome import Outcome
from pave_model.tabular.summaries import EXTREMES, summary_parts, summary_table, variable_shares

T = TypeVar("T")
Arrays = dict[str, np.ndarray]


class Table(NamedTuple):
    features: Any  # an array or a CSR matrix
    labels: np.ndarray  # standardised, for a regression


@dataclass(frozen=True)
class TabularModel(Model):
    ENCODING: ClassVar[type[Encoding]] = StandardEncoding
    SUMMARIES: ClassVar[tuple[str, ...]] = EXTREMES
    MISSING: ClassVar[float] = 0.0  # which stands for the training mean

    encoding: Encoding
    outcome: Outcome
    arrays: Arrays
    chosen: dict[str, Any]  # what the search settled on

    @classmethod
    @abstractmethod
    def learn(
        cls, train: Table, validation: Table, outcome: Outcome, seed: int
    ) -> tuple[Arrays, dict[str, Any]]:
        """`arrays` and `chosen`."""

    @abstractmethod
    def score(self, features: np.ndarray) -> np.ndarray:
        """Logits, or standardised forecasts, for some rows of the table."""

    @classmethod
    def fit(
        cls,
        train: Dataset,
        validation: Dataset,
        settings: Mapping[str, Any],
        *,
        seed: int = 0,
        device: str = "auto",
        on_epoch: Callable[[int], None] | None = None,
    ) -> Self:
        outcome, encoding = Outcome.fit(train), cls.ENCODING.fit(train)
        learned, checked = (
            Table(
                summary_table(part, encoding, cls.SUMMARIES, cls.MISSING), outcome.standardised(part).labels
            )
            for part in (train, validation)
        )
        return cls(encoding, outcome, *cls.learn(learned, checked, outcome, seed % 2**31))

    def known(self, data: Dataset) -> Dataset:
        return self.encoding.known(data)

    def outputs(self, data: Dataset) -> np.ndarray:
        if not len(data):
            return np.zeros(self.outcome.shape(0))
        parts = summary_parts(data, self.encoding, self.SUMMARIES, self.MISSING)
        return self.outcome.outputs(np.concatenate([self.score(part) for part in parts], dtype=float))

    def predict(self, data: Dataset) -> np.ndarray:
        require_known_variable([self], data)
        return self.outcome.scores(self.outputs(data))

    def save(self, folder: Path) -> None:
        arrays = {name: np.ascontiguousarray(array) for name, array in self.arrays.items()}
        (folder / "weights.safetensors").write_bytes(save(arrays))
        document = {"encoding": asdict(self.encoding), "outcome": asdict(self.outcome), "chosen": self.chosen}
        write_document(folder / "model.json", document)

    @classmethod
    def load(cls, folder: Path, device: str = "auto") -> Self:
        with saved_model(folder) as saved:
            arrays = load_file(folder / "weights.safetensors")
            return cls(
                cls.ENCODING(**saved["encoding"]), Outcome(**saved["outcome"]), arrays, saved["chosen"]
            )


class TreeModel(TabularModel, ImportanceModel):
    """Its arrays hold the `gain` of each column of the table."""

    def variable_importances(self) -> dict[str, float]:
        return variable_shares(self.arrays["gain"], self.encoding, self.SUMMARIES)


def best_of(
    candidates: Iterable[T], score: Callable[[T, Any], np.ndarray], validation: Table, target: str
) -> T:
    """The best by AUROC, balanced accuracy or MAE; the first, if the validation fold cannot tell."""
    if len(np.unique(validation.labels)) < 2:
        return next(iter(candidates))
    name, sign = MAIN_METRICS[target][0], -1 if target == "regression" else 1

    def merit(candidate: T) -> float:
        return sign * (METRICS[target](validation.labels, score(candidate, validation.features))[name] or 0)

    return max(candidates, key=merit)
