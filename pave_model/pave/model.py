"""A trained PAVE: scores, and the signed effects of patterns that add up to them."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor

from pave_model.batching import Streams
from pave_model.data import Dataset
from pave_model.encoding import Encoding, demographic_groups
from pave_model.errors import ModelError, TooFewSamples
from pave_model.files import read_document, write_document
from pave_model.findings import Edges, findings_of, fit_edges
from pave_model.interface import Contributions, PatternModel
from pave_model.pave.attention import blocks
from pave_model.pave.network import Attention, PaveNetwork
from pave_model.training import History, choose_device, denormals_flushed, train_network


@dataclass(frozen=True)
class Centre:
    """The training controls' mean of each part of the logit.

    The parts themselves are arbitrary, since a constant can move from one to the other.
    Their distances from these means are not.
    """

    demographics: float = 0.0
    events: float = 0.0


@dataclass(frozen=True)
class Pave(PatternModel):
    network: PaveNetwork
    encoding: Encoding
    edges: Edges
    centre: Centre
    history: History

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
        labels = train.labels[train.lengths > 0]
        if len(np.unique(labels)) < 2:
            raise TooFewSamples("The training folds need a case and a control that have events.")
        encoding = Encoding.fit(train)
        network = _new_network(encoding, settings["width"], seed)
        torch.nn.init.constant_(network.W_h.bias, np.log(labels.mean() / (1 - labels.mean())))
        chosen = choose_device(device)
        streams = Streams(train, encoding, chosen), Streams(validation, encoding, chosen)
        history = train_network(network.to(chosen), *streams, settings, seed, on_epoch)
        model = cls(network, encoding, fit_edges(train), Centre(), history)
        return model.centred_on(train.take(train.labels == 0))

    def centred_on(self, controls: Dataset) -> Self:
        streams = self._streams(controls)
        demographics, events = self._parts(streams)
        centre = Centre(float(demographics.mean()), float(events[streams.rows].mean()))
        return replace(self, centre=centre)

    @property
    def baseline(self) -> float:
        return self.centre.demographics + self.centre.events

    def known(self, data: Dataset) -> Dataset:
        return self.encoding.known(data)

    def outputs(self, data: Dataset) -> np.ndarray:
        demographics, events = self._parts(self._streams(data))
        return demographics + events

    def predict(self, data: Dataset) -> np.ndarray:
        return torch.from_numpy(self.outputs(data)).sigmoid().numpy()

    @torch.no_grad()
    def demographic_effects(self, data: Dataset) -> np.ndarray:
        groups = torch.tensor(demographic_groups(data), device=self._device)
        return _array(self.network.demographic_logit(groups)) - self.centre.demographics

    @torch.no_grad()
    def contributions(self, data: Dataset) -> Iterator[Contributions]:
        streams = self._streams(data)
        findings = findings_of(streams.data, self.edges)
        for batch in streams.batches():
            attention = self.network.attend(batch)
            for place, row in enumerate(batch.rows):
                start, end = streams.data.offsets[row : row + 2]
                shown, index = np.unique(findings[start:end], return_inverse=True)
                events = torch.as_tensor(index, device=self._device)
                rate, raw = _array(_sum_by_finding(attention, place, events, len(shown)))
                yield Contributions(int(row), shown, rate, raw - rate * self.centre.events)

    def event_findings(self, data: Dataset) -> tuple[np.ndarray, np.ndarray]:
        findings = findings_of(self.known(data), self.edges)
        return np.arange(len(findings)), findings

    def save(self, folder: Path) -> None:
        (folder / "weights.safetensors").write_bytes(save(self.network.state_dict()))
        document = {
            "width": self.network.event.embedding_dim,
            "encoding": asdict(self.encoding),
            "edges": self.edges,
            "centre": asdict(self.centre),
            "baseline": self.baseline,
            "history": asdict(self.history),
        }
        write_document(folder / "model.json", document)

    @classmethod
    def load(cls, folder: Path, device: str = "auto") -> Self:
        saved = read_document(folder / "model.json")
        try:
            encoding = Encoding(**saved["encoding"])
            network = _new_network(encoding, saved["width"], seed=0)
            network.load_state_dict(load_file(folder / "weights.safetensors"))
            rest = saved["edges"], Centre(**saved["centre"]), History(**saved["history"])
        except (OSError, KeyError, TypeError, RuntimeError, SafetensorError) as error:
            raise ModelError(f"The model in {folder} is damaged; delete it and retrain.") from error
        return cls(network.to(choose_device(device)).eval(), encoding, *rest)

    @property
    def _device(self) -> torch.device:
        return self.network.event.weight.device

    def _streams(self, data: Dataset) -> Streams:
        return Streams(data, self.encoding, self._device)

    @torch.no_grad()
    @denormals_flushed()
    def _parts(self, streams: Streams) -> tuple[np.ndarray, np.ndarray]:
        """The logit's two parts. With no events, the second is the average control's."""
        events = np.full(len(streams.data), self.centre.events)
        for batch in streams.batches():
            events[batch.rows] = _array(self.network.attend(batch).events)
        return _array(self.network.demographic_logit(streams.demographics)), events


def _new_network(encoding: Encoding, width: int, seed: int) -> PaveNetwork:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        return PaveNetwork(len(encoding.measured), len(encoding.boolean), width)


def _array(tensor: Tensor) -> np.ndarray:
    return tensor.cpu().double().numpy()


def _sum_by_finding(attention: Attention, place: int, finding: Tensor, count: int) -> Tensor:
    """One sample's gamma_i alpha_ij and gamma_i alpha_ij (u_i + u_j), as [2, count, count]."""
    length = len(finding)
    keys, u = attention.keys[place, :, :length], attention.u[place, :length]
    member = torch.nn.functional.one_hot(finding, count).to(u.dtype)
    columns = torch.cat([member, member * u[:, None]], 1)
    total = u.new_zeros(count, 2, count)
    for _, rows, _ in blocks([length], u.device):
        alpha = (attention.queries[place, :, rows].T @ keys).softmax(-1)
        sums = (alpha @ columns).mul_(attention.gamma[place, rows, None]).view(-1, 2, count)
        sums[:, 1].addcmul_(sums[:, 0], u[rows, None])
        total += (member[rows].T @ sums.flatten(1)).view_as(total)
    return total.transpose(0, 1)


MODEL = Pave
