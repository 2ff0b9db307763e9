"""Encoded streams kept on the device, and batches of samples of similar length."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from pave_model.data import Dataset
from pave_model.encoding import Encoding, demographic_groups

MAX_SLOTS = 1 << 16  # events and padding in one pass through a network
MAX_PADDING = 1 << 13  # past this, another pass costs less than the padding would
MAX_CELLS = 1 << 22  # numbers in one layer of a pass over samples of equal size


class Inputs(Protocol):
    """A dataset as the training loop sees it. Each batch has the `rows` of its samples."""

    data: Dataset
    device: torch.device
    rows: np.ndarray  # the samples that are in some batch

    def shuffled(self, batch_size: int, random: np.random.Generator) -> list[np.ndarray]: ...

    def batches(self, rows: np.ndarray | None = None) -> Iterator[Any]: ...

    def passes(self, rows: np.ndarray | None = None) -> Iterator[np.ndarray]: ...

    def batch(self, rows: np.ndarray) -> Any: ...


class EqualSized(ABC):
    """`Inputs` whose samples all have one size. Those with no events are in batches too."""

    def __init__(self, data: Dataset, device: torch.device, cells_per_sample: int) -> None:
        self.data = data
        self.device = device
        self.rows = np.arange(len(data))
        self._most = max(1, MAX_CELLS // cells_per_sample)

    @abstractmethod
    def batch(self, rows: np.ndarray) -> Any: ...

    def shuffled(self, batch_size: int, random: np.random.Generator) -> list[np.ndarray]:
        order = random.permutation(self.rows)
        return [order[start : start + batch_size] for start in range(0, len(order), batch_size)]

    def batches(self, rows: np.ndarray | None = None) -> Iterator[Any]:
        return map(self.batch, self.passes(rows))

    def passes(self, rows: np.ndarray | None = None) -> Iterator[np.ndarray]:
        rows = self.rows if rows is None else rows
        return (rows[start : start + self._most] for start in range(0, len(rows), self._most))


@dataclass(frozen=True)
class Batch:
    """Samples from longest to shortest, padded to [samples, events]. Padding holds any event."""

    rows: np.ndarray  # positions in the dataset
    lengths: list[int]
    tokens: Tensor
    values: Tensor
    times: Tensor
    valid: Tensor
    demographics: Tensor  # [samples, 2]


class Streams:
    """A dataset as a network sees it. Samples with no known event are in no batch."""

    def __init__(self, data: Dataset, encoding: Encoding, device: torch.device) -> None:
        self.data = data = encoding.known(data)
        self.device = device
        self.lengths = data.lengths
        self.rows = np.flatnonzero(self.lengths)
        tokens = encoding.tokens(data)
        self.tokens = torch.tensor(tokens, device=device)
        self.values = torch.tensor(encoding.values(data, tokens), dtype=torch.float, device=device)
        self.times = torch.tensor(encoding.times(data), dtype=torch.float, device=device)
        self.offsets = torch.tensor(data.offsets, device=device)
        self.demographics = torch.tensor(demographic_groups(data), device=device)

    def shuffled(self, batch_size: int, random: np.random.Generator) -> list[np.ndarray]:
        """One epoch's rows, a step at a time. The jitter gives each sample new neighbours."""
        jittered = self.lengths[self.rows] * random.lognormal(sigma=0.1, size=len(self.rows))
        order = self.rows[np.argsort(jittered)]
        starts = random.permutation(np.arange(0, len(order), batch_size))
        return [order[start : start + batch_size] for start in starts]

    def batches(self, rows: np.ndarray | None = None) -> Iterator[Batch]:
        return map(self.batch, self.passes(rows))

    def passes(self, rows: np.ndarray | None = None) -> Iterator[np.ndarray]:
        """These rows, or all, in as few batches as keep memory and padding bounded."""
        rows = self.rows if rows is None else rows
        rows = rows[np.argsort(-self.lengths[rows], kind="stable")]
        while len(rows):
            longest = self.lengths[rows[0]]
            padding = np.cumsum(longest - self.lengths[rows[: max(1, MAX_SLOTS // longest)]])
            count = np.searchsorted(padding, MAX_PADDING, side="right")
            yield rows[:count]
            rows = rows[count:]

    def batch(self, rows: np.ndarray) -> Batch:
        """One of the `passes`."""
        lengths = self.lengths[rows].tolist()
        index = torch.as_tensor(rows, device=self.device)
        slots = self.offsets[index, None] + torch.arange(lengths[0], device=self.device)
        ends = self.offsets[index + 1, None]
        events = torch.minimum(slots, ends - 1)
        return Batch(
            rows=rows,
            lengths=lengths,
            tokens=self.tokens.take(events).long(),
            values=self.values.take(events),
            times=self.times.take(events),
            valid=slots < ends,
            demographics=self.demographics[index],
        )
