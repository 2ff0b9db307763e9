"""The training loop that every network shares. A network maps a batch to its outputs."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from pave_model.batching import Inputs
from pave_model.errors import ModelError

# Each target's loss, summed over samples.
LOSSES: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "binary": lambda logits, labels: nn.functional.binary_cross_entropy_with_logits(
        logits.view_as(labels), labels.float(), reduction="sum"
    ),
    "multiclass": lambda logits, labels: nn.functional.cross_entropy(logits, labels, reduction="sum"),
    "regression": lambda forecasts, labels: (forecasts.view_as(labels) - labels.float()).abs().sum(),
}


@dataclass(frozen=True)
class History:
    best_epoch: int  # counted from 1
    train_loss: list[float]
    validation_loss: list[float]


def choose_device(name: str) -> torch.device:
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise ModelError(f'This machine has no device {name}; set device to "auto" or "cpu".')
    return device


@contextmanager
def denormals_flushed() -> Iterator[None]:
    """Sharp attention yields denormal numbers, on which many CPUs are several times slower."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


class Trainer:
    """Adam on a network and its training streams."""

    def __init__(self, network: nn.Module, train: Inputs, settings: Mapping[str, Any]) -> None:
        self.network = network
        self.train = train
        self.batch_size: int = settings["batch_size"]
        self.labels = torch.tensor(train.data.labels, device=train.device)
        self.loss = LOSSES[train.data.target]
        self.optimizer = torch.optim.Adam(network.parameters(), lr=settings["learning_rate"], fused=True)
        # MAE's gradient does not shrink near the optimum, so the weights keep jittering around it.
        # Their mean over an epoch is the better model, and is the one that is validated and kept.
        self.averages = train.data.target == "regression"
        self._latest: list[Tensor] = []

    def epoch(self, random: np.random.Generator) -> float:
        """One pass over the training samples; returns their mean loss."""
        self.network.train()
        total = torch.zeros((), device=self.train.device)
        weights = [parameter.detach() for parameter in self.network.parameters()]
        _overwrite(weights, self._latest)
        means = [torch.zeros_like(weight) for weight in weights] if self.averages else []
        for step, rows in enumerate(self.train.shuffled(self.batch_size, random), 1):
            self.optimizer.zero_grad()
            for batch in self.train.batches(rows):
                loss = self.loss(self.network(batch), self.labels[batch.rows])
                # Not the batch's mean, which would favour the few samples of a short last batch.
                (loss / self.batch_size).backward()
                total += loss.detach()
            self.optimizer.step()
            for mean, weight in zip(means, weights, strict=False):
                mean.lerp_(weight, 1 / step)
        if self.averages:
            self._latest = [weight.clone() for weight in weights]
            _overwrite(weights, means)
        return total.item() / len(self.train.rows)

    @torch.no_grad()
    def evaluate(self, streams: Inputs) -> float:
        self.network.eval()
        labels = torch.tensor(streams.data.labels, device=streams.device)
        total = sum(self.loss(self.network(b), labels[b.rows]) for b in streams.batches())
        return float(total) / len(streams.rows)


def _overwrite(weights: list[Tensor], sources: list[Tensor]) -> None:
    for weight, source in zip(weights, sources, strict=False):
        weight.copy_(source)


@denormals_flushed()
def train_network(
    network: nn.Module,
    train: Inputs,
    validation: Inputs,
    settings: Mapping[str, Any],
    seed: int,
    on_epoch: Callable[[int], None] | None = None,
) -> History:
    """Leaves `network` at its epoch of least validation loss, or with no validation, its last."""
    trainer = Trainer(network, train, settings)
    random = np.random.default_rng(seed)
    train_loss: list[float] = []
    validation_loss: list[float] = []
    for epoch in range(1, settings["epochs"] + 1):
        train_loss.append(trainer.epoch(random))
        if len(validation.rows):
            validation_loss.append(trainer.evaluate(validation))
        if not all(map(math.isfinite, train_loss + validation_loss)):
            raise ModelError(f"Training diverged in epoch {epoch}; lower the learning_rate.")
        best_epoch = int(np.argmin(validation_loss)) + 1 if validation_loss else epoch
        if best_epoch == epoch:
            best = {name: tensor.clone() for name, tensor in network.state_dict().items()}
        if on_epoch:
            on_epoch(epoch)
        if settings["patience"] and epoch - best_epoch >= settings["patience"]:
            break
    network.load_state_dict(best)
    network.zero_grad()
    network.eval()
    return History(best_epoch, train_loss, validation_loss)
