"""A model's outputs when only some of a sample's variables were measured."""

from collections.abc import Iterable, Iterator
from typing import Protocol, runtime_checkable

import numpy as np

from pave_model.data import Dataset
from pave_model.interface import Model

EVENTS_PER_PASS = 1 << 19
CELLS_PER_CALL = 1 << 22  # masks times variables


@runtime_checkable
class MaskScorer(Protocol):
    """A model that has this method is asked for it in place of `rescored`, and must agree with that."""

    def masked_outputs(self, data: Dataset, rows: np.ndarray, masks: np.ndarray) -> np.ndarray:
        """The output for sample `rows[i]` with only the variables under `masks[i]`, for each i.

        `rows` ascend, and `masks` is Boolean with a column for each of `data.variables`.
        `data` is anchored, and holds known events only.
        """
        ...


def rescored(model: Model, data: Dataset, rows: np.ndarray, masks: np.ndarray) -> np.ndarray:
    """`MaskScorer.masked_outputs` for any model: scores a thinned copy of the sample for each mask."""
    passes = np.cumsum(data.lengths[rows] + 1) // EVENTS_PER_PASS
    outputs = []
    for part in np.split(np.arange(len(rows)), np.flatnonzero(np.diff(passes)) + 1):
        copies = data.take(rows[part])
        outputs.append(model.outputs(copies.keep_events(masks[part[copies.owners], copies.variable])))
    return np.concatenate(outputs)


def masked_outputs(model: Model, data: Dataset, rows: np.ndarray, masks: np.ndarray) -> np.ndarray:
    """`MaskScorer.masked_outputs` by the fastest way that this model has."""
    if isinstance(model, MaskScorer):
        return model.masked_outputs(data, rows, masks)
    return rescored(model, data, rows, masks)


def score_masks(model: Model, data: Dataset, masks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """For each sample in turn, its outputs as [masks, outputs].

    Each item of `masks` is one sample's, with a column for each of its `players`.
    """
    data = model.known(data).anchored()
    waiting: list[np.ndarray] = []
    cells = 0
    for row, (columns, own) in enumerate(zip(_variables_of(data), masks, strict=True)):
        waiting.append(np.zeros((len(own), len(data.variables)), dtype=bool))
        waiting[-1][:, columns] = own
        cells += waiting[-1].size
        if cells >= CELLS_PER_CALL or row == len(data) - 1:
            yield from _score(model, data.take(slice(row + 1 - len(waiting), row + 1)), waiting)
            waiting, cells = [], 0


def players(model: Model, data: Dataset) -> list[np.ndarray]:
    """Each sample's measured variables that the model knows, as ascending positions in `data.variables`."""
    return _variables_of(model.known(data))


def _variables_of(data: Dataset) -> list[np.ndarray]:
    return [np.unique(each) for each in np.split(data.variable, data.offsets[1:])[:-1]]


def _score(model: Model, data: Dataset, masks: list[np.ndarray]) -> list[np.ndarray]:
    counts = [len(each) for each in masks]
    outputs = masked_outputs(model, data, np.repeat(np.arange(len(data)), counts), np.vstack(masks))
    return np.split(outputs.reshape(len(outputs), -1), np.cumsum(counts)[:-1])
