"""What every network model shares: fitting in the one training loop, scoring, saving and loading."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from threading import Lock
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np
import torch
from safetensors.torch import load_file, save
from torch import Tensor, nn

from pave_model.batching import Inputs
from pave_model.data import Dataset
from pave_model.devices import on_cores, one_thread, working_device
from pave_model.encoding import Encoding
from pave_model.files import saved_model, write_document
from pave_model.interface import Model, require_known_variable
from pave_model.outcome import Outcome
from pave_model.training import History, train_network

N = TypeVar("N", bound=nn.Module)
E = TypeVar("E", bound=Encoding)

_building = Lock()  # layers draw their starting weights from the one generator that all threads share
_generator: ContextVar[torch.Generator | None] = ContextVar("generator", default=None)


@dataclass(frozen=True)
class NetworkModel(Model, Generic[N, E]):
    """A subclass gives `build` and `inputs`. Any field that it adds needs a default."""

    ENCODING: ClassVar[type[Any]] = Encoding  # a dataclass of JSON values, with `fit(train)`
    SHAPE: ClassVar[tuple[str, ...]] = ("width",)  # the settings that a trained model still needs

    network: N
    encoding: E
    outcome: Outcome
    shape: dict[str, Any]
    history: History

    @classmethod
    @abstractmethod
    def build(cls, encoding: E, shape: Mapping[str, Any], outputs: int) -> N:
        """An untrained network, which maps a batch to [samples] or [samples, outputs]."""

    @abstractmethod
    def inputs(self, data: Dataset) -> Inputs:
        """`data` as the network's batches, on `self.device`."""

    def output_bias(self) -> Tensor | None:
        """The parameter that starts at the best constant output."""
        return None

    def finished(self, train: Dataset) -> Self:
        """The trained model, with whatever else it takes from the training folds."""
        return self

    def extras(self) -> dict[str, Any]:
        """What `finished` added, as JSON values."""
        return {}

    def with_extras(self, saved: Mapping[str, Any]) -> Self:
        return self

    @classmethod
    @one_thread()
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
        outcome, chosen = Outcome.fit(train), working_device(device)
        encoding = cls.ENCODING.fit(train)
        shape = {name: settings[name] for name in cls.SHAPE}
        with cls._seeded_network(encoding, shape, outcome.size, seed) as network:
            model = cls(network.to(chosen), encoding, outcome, shape, History(0, [], []))
            if (bias := model.output_bias()) is not None:
                bias.data.copy_(torch.from_numpy(outcome.prior(train)))
            learned, checked = (model.inputs(outcome.standardised(part)) for part in (train, validation))
            history = train_network(network, learned, checked, settings, seed, on_epoch)
            del learned, checked
            return replace(model, history=history).finished(train)

    @classmethod
    @contextmanager
    def _seeded_network(cls, encoding: E, shape: Mapping[str, Any], outputs: int, seed: int) -> Iterator[N]:
        """Starting weights and `uniform` follow the seed, and the caller's random state is left alone."""
        with _building, torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            network = cls.build(encoding, shape, outputs)
            token = _generator.set(torch.Generator().set_state(torch.get_rng_state()))
        try:
            yield network
        finally:
            _generator.reset(token)

    @property
    def device(self) -> torch.device:
        return next(self.network.parameters()).device

    def known(self, data: Dataset) -> Dataset:
        return self.encoding.known(data)

    @one_thread()
    def outputs(self, data: Dataset) -> np.ndarray:
        """Override this if `inputs` leaves some samples out of its batches."""
        learned = np.full((len(data), self.outcome.size), np.nan)
        inputs = self.inputs(data)

        def score(rows: np.ndarray) -> None:
            learned[rows] = as_array(self.network(inputs.batch(rows))).reshape(len(rows), -1)

        on_cores(score, inputs.passes(), self.device)
        return self.outcome.outputs(learned)

    def predict(self, data: Dataset) -> np.ndarray:
        require_known_variable([self], data)
        return self.outcome.scores(self.outputs(data))

    def save(self, folder: Path) -> None:
        # Copies, since on CUDA a recurrent layer's weights share one block of memory.
        weights = {name: tensor.cpu().clone() for name, tensor in self.network.state_dict().items()}
        (folder / "weights.safetensors").write_bytes(save(weights))
        parts = {name: asdict(getattr(self, name)) for name in ("encoding", "outcome", "history")}
        write_document(folder / "model.json", {**self.shape, **parts, **self.extras()})

    @classmethod
    @one_thread()
    def load(cls, folder: Path, device: str = "auto") -> Self:
        with saved_model(folder) as saved:
            encoding, outcome = cls.ENCODING(**saved["encoding"]), Outcome(**saved["outcome"])
            shape = {name: saved[name] for name in cls.SHAPE}
            with cls._seeded_network(encoding, shape, outcome.size, seed=0) as network:
                network.load_state_dict(load_file(folder / "weights.safetensors"))
            model = cls(network, encoding, outcome, shape, History(**saved["history"])).with_extras(saved)
        network.to(working_device(device)).eval()
        return model


def as_array(tensor: Tensor) -> np.ndarray:
    return tensor.cpu().double().numpy()


def uniform(shape: tuple[int, ...]) -> Tensor:
    """The only randomness that a network may use in training: numbers in [0, 1) from its round's seed.

    They are drawn on the CPU, so that a seed trains the same model on every device.
    """
    return torch.rand(shape, generator=_generator.get())


class Dropout(nn.Module):
    def __init__(self, share: float) -> None:
        super().__init__()
        self.share = share

    def forward(self, inputs: Tensor) -> Tensor:
        if not self.training:
            return inputs
        return inputs * (uniform(inputs.shape) >= self.share).to(inputs.device) / (1 - self.share)
