"""What cross-validation, scoring and the pattern tables need from a model."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from pave_model.data import Dataset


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
        """Each sample's score, in the order of `data`."""

    @abstractmethod
    def save(self, folder: Path) -> None:
        """Writes into an existing folder, without pickle."""

    @classmethod
    @abstractmethod
    def load(cls, folder: Path, device: str = "auto") -> Self: ...


class Contributions(NamedTuple):
    """One sample's patterns. Cell [a, b] is where finding a attends to finding b."""

    row: int
    findings: np.ndarray  # ascending, as `findings.findings_of` numbers them
    rate: np.ndarray  # sums to 1
    effect: np.ndarray  # in logits


class PatternModel(Model):
    """A model whose logit is baseline + demographic effect + the effects of pairs of findings."""

    @property
    @abstractmethod
    def baseline(self) -> float:
        """The training controls' mean logit."""

    @abstractmethod
    def demographic_effects(self, data: Dataset) -> np.ndarray: ...

    @abstractmethod
    def contributions(self, data: Dataset) -> Iterator[Contributions]:
        """Each sample that has a known event, in any order."""
