"""Samples as grids of time bins, built a batch at a time so that memory follows the events."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from pave_model.batching import EqualSized
from pave_model.data import Dataset
from pave_model.encoding import Encoding, demographic_features, demographic_groups


@dataclass(frozen=True)
class Grid:
    """Bins run from the start of the window to the one that ends at the sample's last event."""

    rows: np.ndarray  # positions in the dataset
    values: Tensor  # [samples, bins, measured variables]: the mean standard score, or 0
    mask: Tensor  # 1 where the bin has a measurement
    codes: Tensor  # each Boolean event, numbered from 0
    code_steps: Tensor  # and its place, as sample * bins + bin
    demographics: Tensor  # [samples, DEMOGRAPHIC_FEATURES]
    groups: Tensor  # [samples, 2], as PAVE reads demographics

    def carried(self) -> Tensor:
        """`values`, where an empty bin repeats the last measured one."""
        order = torch.arange(self.mask.shape[1], device=self.mask.device)[:, None]
        return self.values.gather(1, (order * self.mask.long()).cummax(1).values)

    def with_codes(self, steps: Tensor, embedding: nn.Embedding) -> Tensor:
        """Adds each bin's Boolean events to `steps`, which is [samples, bins, width]."""
        if not len(self.codes):
            return steps
        return steps.flatten(0, 1).index_add(0, self.code_steps, embedding(self.codes)).view_as(steps)

    def present_codes(self) -> tuple[Tensor, Tensor]:
        """The codes in this batch, and their counts as [samples, bins, those codes]."""
        codes, column = self.codes.unique(return_inverse=True)
        counts = self.values.new_zeros(self.values.shape[:2].numel(), len(codes))
        counts.index_put_((self.code_steps, column), counts.new_ones(()), accumulate=True)
        return codes, counts.unflatten(0, self.values.shape[:2])


class Grids(EqualSized):
    def __init__(
        self, data: Dataset, encoding: Encoding, device: torch.device, bins: int, width: int
    ) -> None:
        data = encoding.known(data)
        self.bins, self.measured = bins, len(encoding.measured)
        super().__init__(data, device, bins * max(width, 2 * self.measured + len(encoding.boolean)))
        self.tokens = encoding.tokens(data)
        self.values = encoding.values(data, self.tokens).astype(np.float32)
        # The nudge keeps an event on a bin's edge on one side of it, whatever the rounding.
        back = np.minimum(encoding.times(data) * bins + 1e-9, bins - 1).astype(np.int32)
        self.bin = bins - 1 - back
        self.demographics = torch.tensor(demographic_features(data), device=device)
        self.groups = torch.tensor(demographic_groups(data), device=device)

    def locate(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """These samples' events: their positions in `data`, and their sample * bins + bin."""
        events, offsets = self.data.events_of(rows)
        return events, np.repeat(np.arange(len(rows)) * self.bins, np.diff(offsets)) + self.bin[events]

    def batch(self, rows: np.ndarray) -> Grid:
        events, steps = self.locate(rows)
        tokens = self.tokens[events].astype(np.int64)
        is_code = tokens >= self.measured
        cells = (steps * self.measured + tokens)[~is_code]
        shape = (len(rows), self.bins, self.measured)
        counts, sums = (
            np.bincount(cells, weights, minlength=np.prod(shape)).reshape(shape)
            for weights in (None, self.values[events[~is_code]])
        )
        return Grid(
            rows=rows,
            values=torch.tensor(sums / np.maximum(counts, 1), dtype=torch.float, device=self.device),
            mask=torch.tensor(counts > 0, dtype=torch.float, device=self.device),
            codes=torch.tensor(tokens[is_code] - self.measured, device=self.device),
            code_steps=torch.tensor(steps[is_code], device=self.device),
            demographics=self.demographics[rows],
            groups=self.groups[rows],
        )
