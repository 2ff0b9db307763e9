"""A trained PAVE: scores, and the signed effects of patterns that add up to them."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from pave_model.batching import Streams
from pave_model.data import Dataset
from pave_model.devices import on_cores, one_thread
from pave_model.encoding import Encoding, demographic_groups
from pave_model.findings import Edges, findings_of, fit_edges
from pave_model.interface import Contributions, PatternModel
from pave_model.networks import NetworkModel, as_array
from pave_model.pave.attention import blocks
from pave_model.pave.coalitions import event_logits
from pave_model.pave.network import Attention, PaveNetwork

SAMPLES_AT_ONCE = 32  # to explain, which bounds the tables held in memory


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

        def explain(attention: Attention, rows: np.ndarray, place: int) -> Contributions:
            start, end = streams.data.offsets[rows[place] : rows[place] + 2]
            shown, index = np.unique(findings[start:end], return_inverse=True)
            events = torch.as_tensor(index, device=self.device)
            rate, raw = as_array(_sum_by_finding(attention, place, events, len(shown)))
            return Contributions(int(rows[place]), shown, rate, raw - rate * self.centre.events)

        for rows in streams.passes():
            with one_thread():
                attention = self.network.attend(streams.batch(rows))
            for first in range(0, len(rows), SAMPLES_AT_ONCE):
                places = range(len(rows))[first : first + SAMPLES_AT_ONCE]
                yield from on_cores(partial(explain, attention, rows), places, self.device)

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


def _sum_by_finding(attention: Attention, place: int, finding: Tensor, count: int) -> Tensor:
    """One sample's gamma_i alpha_ij and gamma_i alpha_ij (u_i + u_j), as [2, count, count]."""
    length = len(finding)
    keys, u = attention.keys[place, :, :length], attention.u[place, :length]
    total = u.new_zeros(2 * count, count)
    for _, rows, _ in blocks([length], u.device):
        alpha = attention.queries[place, :, rows].T @ keys
        torch.softmax(alpha, -1, out=alpha)
        # A bag sums the weighted rows of one finding, at a cost that does not grow with `count`.
        gamma = attention.gamma[place, rows]
        bags, order = torch.cat([finding[rows], finding[rows] + count]).sort(stable=True)
        starts = torch.searchsorted(bags, torch.arange(2 * count, device=u.device))
        weights = torch.cat([gamma, gamma * u[rows]])[order]
        sums = embedding_bag(order % len(gamma), alpha, starts, mode="sum", per_sample_weights=weights)
        sums[count:].addcmul_(sums[:count], u)
        total.index_add_(1, finding, sums)
    return total.unflatten(0, (2, count))


MODEL = Pave
