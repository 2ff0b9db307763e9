"""Which samples to explain, and which round may explain each: one that never saw it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from pave_model.data import Dataset
from pave_model.errors import ModelError
from pave_model.rounds import Round, load_rounds


@dataclass(frozen=True)
class HeldOut:
    """A model's rounds beside the cohort that they were cross-validated on."""

    data: Dataset
    rounds: list[Round]
    tested: np.ndarray  # [rounds, samples]

    @classmethod
    def load(cls, model_folder: str | Path, data: Dataset, device: str = "auto") -> Self:
        rounds, digest = load_rounds(model_folder, device), data.digest()
        if data.fold is None or any(each.recipe["data"] != digest for each in rounds):
            raise ModelError(f"The model in {model_folder} was cross-validated on another cohort.")
        return cls(data, rounds, np.array([np.isin(data.fold, each.test_folds) for each in rounds]))

    def choose(self, samples: int | None, seed: int, among: np.ndarray | None = None) -> np.ndarray:
        """The rows of `samples` tested samples that have events, or of all, with labels in proportion."""
        if samples is not None and samples < 1:
            raise ModelError(f"The number of samples to explain must be at least 1, not {samples}.")
        rows = np.flatnonzero(self.tested.any(0) & (self.data.lengths > 0))
        rows = rows if among is None else np.intersect1d(rows, among)
        if samples is None or len(rows) <= samples:
            return rows
        random = np.random.default_rng(seed % 2**64)
        by_label = rows[np.lexsort((random.random(len(rows)), self.data.labels[rows]))]
        return np.sort(by_label[(np.arange(samples) * len(rows) + random.integers(len(rows))) // samples])

    def rows_of(self, sample_ids: Sequence[int] | np.ndarray) -> np.ndarray:
        if unknown := len(np.setdiff1d(sample_ids, self.data.sample_id)):
            raise ModelError(f"The cohort lacks {unknown} of the samples asked for.")
        return np.flatnonzero(np.isin(self.data.sample_id, sample_ids))

    def by_round(self, rows: np.ndarray) -> Iterator[tuple[Round, Dataset]]:
        """These tested rows, each with the first round that tested it."""
        first = self.tested[:, rows].argmax(0)
        for index in np.unique(first):
            yield self.rounds[index], self.data.take(rows[first == index])
