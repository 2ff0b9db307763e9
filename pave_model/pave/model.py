"""A trained PAVE: scores, and the signed effects of patterns that add up to them."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from itertools import chain
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from pave_model.batching import Batch, Streams
from pave_model.data import Dataset
from pave_model.devices import on_cores, one_thread
from pave_model.encoding import Encoding, demographic_groups
from pave_model.findings import Edges, findings_of, fit_edges
from pave_model.interface import Contributions, PatternModel
from pave_model.networks import NetworkModel, as_array
from pave_model.pave.attention import bag_sums, blocks
from pave_model.pave.coalitions import event_logits
from pave_model.pave.network import MASKED, Attention, PaveNetwork

# To explain, which bounds the tables held in memory.
SAMPLES_AT_ONCE = 32
BLOCKS_AT_ONCE = 16


@dataclass(frozen=True)
class Centre:
    """The training controls' mean of each part of the logit.

    The parts themselves are arbitrary, since a constant can move from one to the other.
    Their distances from these means are not.
    """

    demographics: float = 0.0
    events: float = 0.0


@dataclass(frozen=True)
class Pave(NetworkModel[PaveNetwork, Encoding], PatternModel):
    edges: Edges = field(default_factory=dict)
    centre: Centre = field(default_factory=Centre)

    @classmethod
    def build(cls, encoding: Encoding, shape: Mapping[str, Any], outputs: int) -> PaveNetwork:
        return PaveNetwork(len(encoding.measured), len(encoding.boolean), shape["width"])

    def inputs(self, data: Dataset) -> Streams:
        return Streams(data, self.encoding, self.device)

    def output_bias(self) -> Tensor:
        return self.network.W_h.bias

    def finished(self, train: Dataset) -> Self:
        return replace(self, edges=fit_edges(train)).centred_on(train.take(train.labels == 0))

    def extras(self) -> dict[str, Any]:
        return {"edges": self.edges, "centre": asdict(self.centre), "baseline": self.baseline}

    def with_extras(self, saved: Mapping[str, Any]) -> Self:
        return replace(self, edges=saved["edges"], centre=Centre(**saved["centre"]))

    @one_thread()
    def centred_on(self, controls: Dataset) -> Self:
        streams = self.inputs(controls)
        demographics, events = self._parts(streams)
        centre = Centre(float(demographics.mean()), float(events[streams.rows].mean()))
        return replace(self, centre=centre)

    @property
    def baseline(self) -> float:
        return self.centre.demographics + self.centre.events

    @one_thread()
    def outputs(self, data: Dataset) -> np.ndarray:
        demographics, events = self._parts(self.inputs(data))
        return demographics + events

    @one_thread()
    def masked_outputs(self, data: Dataset, rows: np.ndarray, masks: np.ndarray) -> np.ndarray:
        """See `explain.masks.MaskScorer`."""
        events = np.empty(len(rows))

        def score(first: int) -> None:
            streams = self.inputs(data.take(slice(first, first + SAMPLES_AT_ONCE)))
            asked = slice(*np.searchsorted(rows, [first, first + SAMPLES_AT_ONCE]))
            own_rows = rows[asked] - first
            events[asked] = event_logits(self.network, streams, own_rows, masks[asked], self.centre.events)

        on_cores(score, range(0, len(data), SAMPLES_AT_ONCE), self.device)
        return self.demographic_effects(data)[rows] + self.centre.demographics + events

    @torch.no_grad()
    @one_thread()
    def demographic_effects(self, data: Dataset) -> np.ndarray:
        groups = torch.tensor(demographic_groups(data), device=self.device)
        return as_array(self.network.demographic_logit(groups)) - self.centre.demographics

    @torch.no_grad()
    def contributions(self, data: Dataset) -> Iterator[Contributions]:
        with one_thread():
            streams = self.inputs(data)
        findings = findings_of(streams.data, self.edges)

        def explain(batch: Batch, attention: Attention, samples: slice) -> list[Contributions]:
            rows, lengths = batch.rows[samples], batch.lengths[samples]
            shown, index = [], np.zeros((len(rows), lengths[0]), dtype=np.int64)
            for place, (start, length) in enumerate(zip(streams.data.offsets[rows], lengths, strict=True)):
                own, index[place, :length] = np.unique(findings[start : start + length], return_inverse=True)
                shown.append(own)
            events = torch.as_tensor(index, device=self.device)
            sums = as_array(_sum_by_finding(attention, batch.valid, samples, events, max(map(len, shown))))
            sums[:, 1] -= sums[:, 0] * self.centre.events
            return [
                Contributions(int(row), own, *each[:, : len(own), : len(own)])
                for row, own, each in zip(rows, shown, sums, strict=True)
            ]

        for rows in streams.passes():
            with one_thread():
                batch = streams.batch(rows)
                attention = self.network.attend(batch)
            groups = [samples for samples, part, _ in blocks(batch.lengths, self.device) if part.start == 0]
            for first in range(0, len(groups), BLOCKS_AT_ONCE):
                some = groups[first : first + BLOCKS_AT_ONCE]
                yield from chain(*on_cores(partial(explain, batch, attention), some, self.device))

    def event_findings(self, data: Dataset) -> tuple[np.ndarray, np.ndarray]:
        findings = findings_of(self.known(data), self.edges)
        return np.arange(len(findings)), findings

    @torch.no_grad()
    def _parts(self, streams: Streams) -> tuple[np.ndarray, np.ndarray]:
        """The logit's two parts. With no events, the second is the average control's."""
        events = np.full(len(streams.data), self.centre.events)

        def score(rows: np.ndarray) -> None:
            events[rows] = as_array(self.network.attend(streams.batch(rows)).events)

        on_cores(score, streams.passes(), self.device)
        return as_array(self.network.demographic_logit(streams.demographics)), events


def _sum_by_finding(
    attention: Attention, valid: Tensor, samples: slice, finding: Tensor, count: int
) -> Tensor:
    """gamma_i alpha_ij and gamma_i alpha_ij (u_i + u_j), as [samples, 2, count, count]."""
    size, length = finding.shape
    keys, u = attention.keys[samples, :, :length], attention.own[samples, 1, :length]
    padding = torch.where(valid[samples, None, :length], 0, MASKED).to(u)
    total = u.new_zeros(2, size, count, count)
    for _, rows, _ in blocks([length], u.device):
        alpha = torch.baddbmm(padding, attention.queries[samples, :, rows].mT, keys)
        gamma = attention.gamma[samples, rows]
        factors = torch.stack([gamma, gamma * u[:, rows]], 1)
        sums = bag_sums(torch.softmax(alpha, -1, out=alpha), finding[:, rows], count, factors)
        sums[1].addcmul_(sums[0], u[:, None])
        total.scatter_add_(3, finding[:, None].expand_as(sums), sums)
    return total.transpose(0, 1)


MODEL = Pave
