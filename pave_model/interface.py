"""What cross-validation, scoring and the pattern tables need from a model."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from pave_model.data import Dataset
from pave_model.errors import ModelError
from pave_model.findings import range_names


class Model(ABC):
    @classmethod
    @abstractmethod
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
        """Learns from `train` alone; `validation` only chooses among the candidates.

        `settings` come from `registry.effective_settings`. `on_epoch` gets the epochs done.
        """

    @abstractmethod
    def known(self, data: Dataset) -> Dataset:
        """`data` without the events of a kind that training never saw, which change no output."""

    @abstractmethod
    def outputs(self, data: Dataset) -> np.ndarray:
        """What explanations add up to: a logit, a logit for each class, or the forecast in its own unit."""

    @abstractmethod
    def predict(self, data: Dataset) -> np.ndarray:
        """In the order of `data`: a probability, [samples, classes] of them, or the forecast.

        It starts with `require_known_variable`.
        """

    @abstractmethod
    def save(self, folder: Path) -> None:
        """Writes into an existing folder, without pickle."""

    @classmethod
    @abstractmethod
    def load(cls, folder: Path, device: str = "auto") -> Self: ...


def require_known_variable(models: Iterable[Model], data: Dataset) -> None:
    """Refuse scores that would rest on age and gender alone, since all the events are of unknown kinds.

    It asks about `data.variables`, so that a part of a cohort is judged as the whole is.
    """
    if len(data.time) and not any(len(model.known(data.vocabulary()).time) for model in models):
        names = ", ".join(data.variables[:10]) + ", ..." * (len(data.variables) > 10)
        raise ModelError(
            f"The model knows no variable of these data ({names}). Use the names that it was trained on."
        )


class ImportanceModel(Model):
    """A model whose `ModelInfo.explains` names "importances"."""

    @abstractmethod
    def variable_importances(self) -> dict[str, float]:
        """Each variable's share of the trees' gain in training; the rest of 1 is the demographics'."""


class EventModel(Model):
    """A model whose `ModelInfo.explains` names "events"."""

    @abstractmethod
    def event_contributions(self, data: Dataset) -> np.ndarray:
        """The signed share of the logit of each event of `known(data)`.

        A sample's shares add up to its logit minus the logit that it would have with no events.
        """


class AttentionModel(Model):
    """A model whose `ModelInfo.explains` names "attention"."""

    @abstractmethod
    def variable_attention(self, data: Dataset) -> tuple[list[str], np.ndarray]:
        """The variables, and their weights as [samples, variables].

        A variable that a sample lacks has weight 0. A row sums to 1, or with no known event, to 0.
        """


class Contributions(NamedTuple):
    """One sample's patterns: pairs of findings, single findings, or both.

    Cell [a, b] is where `findings[a]` attends to `findings[b]`. A model without pairs gives
    arrays of shape [0, 0]. All the rates together sum to 1, and effects are in logits.
    """

    row: int
    findings: np.ndarray  # distinct positions in `PatternModel.finding_names`
    rate: np.ndarray
    effect: np.ndarray
    single_rate: np.ndarray | None = None  # one for each of `findings`
    single_effect: np.ndarray | None = None


class PatternModel(Model):
    """A model whose logit is baseline + demographic effect + the effects of its patterns."""

    @property
    @abstractmethod
    def baseline(self) -> float:
        """The training controls' mean logit."""

    @abstractmethod
    def demographic_effects(self, data: Dataset) -> np.ndarray: ...

    @abstractmethod
    def contributions(self, data: Dataset) -> Iterator[Contributions]:
        """Each sample that has a known event, in any order."""

    def finding_names(self, data: Dataset) -> list[tuple[str, str]]:
        """Each finding number's variable and words, such as ("lactate", "rising").

        The list depends on `data.variables` alone, and may differ between rounds.
        """
        return range_names(data.variables)

    @abstractmethod
    def event_findings(self, data: Dataset) -> tuple[np.ndarray, np.ndarray]:
        """Positions among the events of `known(data)`, and a finding that each belongs to.

        An event may belong to several findings, or to none.
        """
