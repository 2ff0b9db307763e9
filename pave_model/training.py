"""The training loop that every network shares. A network maps a batch to its outputs."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from pave_model.batching import Inputs
from pave_model.cores import check_stopped
from pave_model.devices import one_thread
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


class Adam:
    """PyTorch's fused Adam without its class, which spends over a second importing the compiler."""

    def __init__(self, parameters: Iterable[Tensor], learning_rate: float) -> None:
        self.learning_rate = learning_rate
        self.states = [(p, torch.zeros_like(p), torch.zeros_like(p), p.new_zeros(())) for p in parameters]

    @torch.no_grad()
    def step(self) -> None:
        """Uses up the gradients."""
        used = [(p, p.grad, *state) for p, *state in self.states if p.grad is not None]
        weights, gradients, means, squares, steps = map(list, zip(*used, strict=True))
        usual: dict[str, Any] = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "weight_decay": 0}
        usual |= {"amsgrad": False, "maximize": False}
        adam(weights, gradients, means, squares, [], steps, fused=True, lr=self.learning_rate, **usual)
        for weight in weights:
            weight.grad = None


class Trainer:
    """Adam on a network and its training streams."""

    def __init__(self, network: nn.Module, train: Inputs, settings: Mapping[str, Any]) -> None:
        self.network = network
        self.train = train
        self.batch_size: int = settings["batch_size"]
        self.labels = torch.tensor(train.data.labels, device=train.device)
        self.loss = LOSSES[train.data.target]
        self.optimizer = Adam(network.parameters(), settings["learning_rate"])
        # MAE's gradient does not shrink near the optimum, so the weights keep jittering around it.
        # Their mean over an epoch is the better model, and is the one that is validated and kept.
        self.averages = train.data.target == "regression"
        self._latest: list[Tensor] = []

    def epoch(self, random: np.random.Generator) -> float:
        """One pass over the training samples; returns their mean loss."""
        self.network.train()
        self.network.zero_grad()
        total = torch.zeros((), device=self.train.device)
        weights = [parameter.detach() for parameter in self.network.parameters()]
        _overwrite(weights, self._latest)
        means = [torch.zeros_like(weight) for weight in weights] if self.averages else []
        for step, rows in enumerate(self.train.shuffled(self.batch_size, random), 1):
            check_stopped()
            total += self.learn(rows)
            for mean, weight in zip(means, weights, strict=False):
                mean.lerp_(weight, 1 / step)
        if self.averages:
            self._latest = [weight.clone() for weight in weights]
            _overwrite(weights, means)
        return total.item() / len(self.train.rows)

    def learn(self, rows: np.ndarray) -> Tensor:
        """One update from these samples; returns their summed loss."""
        total = torch.zeros((), device=self.train.device)
        for batch in self.train.batches(rows):
            loss = self.loss(self.network(batch), self.labels[batch.rows])
            # Not the batch's mean, which would favour the few samples of a short last batch.
            (loss / self.batch_size).backward()
            total += loss.detach()
        self.optimizer.step()
        return total

    @torch.no_grad()
    def evaluate(self, streams: Inputs) -> float:
        self.network.eval()
        labels = torch.tensor(streams.data.labels, device=streams.device)
        total = sum(self.loss(self.network(b), labels[b.rows]) for b in streams.batches())
        return float(total) / len(streams.rows)


def _overwrite(weights: list[Tensor], sources: list[Tensor]) -> None:
    for weight, source in zip(weights, sources, strict=False):
        weight.copy_(source)


@one_thread()
def train_network(
    network: nn.Module,
    train: Inputs,
    validation: Inputs,
    settings: Mapping[str, Any],
    seed: int,
    on_epoch: Callable[[int], None] | None = None,
) -> History:
    """Leaves `network` at its epoch of least validation loss, or with no validation, its last."""
    random = np.random.default_rng(seed)
    train_loss: list[float] = []
    validation_loss: list[float] = []
    trainer = Trainer(network, train, settings)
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
    network.eval()
    return History(best_epoch, train_loss, validation_loss)
