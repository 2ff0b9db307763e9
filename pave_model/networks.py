"""What every network model shares: fitting in the one training loop, scoring, saving and loading."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np
import torch
from safetensors.torch import load_file, save
from torch import Tensor, nn

from pave_model.batching import Inputs
from pave_model.data import Dataset
from pave_model.encoding import Encoding
from pave_model.files import saved_model, write_document
from pave_model.interface import Model
from pave_model.outcome import Outcome
from pave_model.training import History, choose_device, denormals_flushed, train_network

N = TypeVar("N", bound=nn.Module)
E = TypeVar("E", bound=Encoding)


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
        outcome, chosen = Outcome.fit(train), choose_device(device)
        encoding = cls.ENCODING.fit(train)
        shape = {name: settings[name] for name in cls.SHAPE}
        # Starting weights and dropout follow the seed, and the caller's random state is left alone.
        with torch.random.fork_rng(devices=[chosen] if chosen.type == "cuda" else []):
            torch.default_generator.manual_seed(seed)
            if chosen.type == "cuda":
                with torch.cuda.device(chosen):
                    torch.cuda.manual_seed(seed)
            network = cls.build(encoding, shape, outcome.size).to(chosen)
            model = cls(network, encoding, outcome, shape, History(0, [], []))
            if (bias := model.output_bias()) is not None:
                bias.data.copy_(torch.from_numpy(outcome.prior(train)))
            learned, checked = (model.inputs(outcome.standardised(part)) for part in (train, validation))
            history = train_network(network, learned, checked, settings, seed, on_epoch)
        return replace(model, history=history).finished(train)

    @property
    def device(self) -> torch.device:
        return next(self.network.parameters()).device

    def known(self, data: Dataset) -> Dataset:
        return self.encoding.known(data)

    @torch.no_grad()
    @denormals_flushed()
    def outputs(self, data: Dataset) -> np.ndarray:
        """Override this if `inputs` leaves some samples out of its batches."""
        learned = np.full((len(data), self.outcome.size), np.nan)
        for batch in self.inputs(data).batches():
            learned[batch.rows] = as_array(self.network(batch)).reshape(len(batch.rows), -1)
        return self.outcome.outputs(learned)

    def predict(self, data: Dataset) -> np.ndarray:
        return self.outcome.scores(self.outputs(data))

    def save(self, folder: Path) -> None:
        # Copies, since on CUDA a recurrent layer's weights share one block of memory.
        weights = {name: tensor.cpu().clone() for name, tensor in self.network.state_dict().items()}
        (folder / "weights.safetensors").write_bytes(save(weights))
        parts = {name: asdict(getattr(self, name)) for name in ("encoding", "outcome", "history")}
        write_document(folder / "model.json", {**self.shape, **parts, **self.extras()})

    @classmethod
    def load(cls, folder: Path, device: str = "auto") -> Self:
        with saved_model(folder) as saved:
            encoding, outcome = cls.ENCODING(**saved["encoding"]), Outcome(**saved.get("outcome", {}))
            shape = {name: saved[name] for name in cls.SHAPE}
            with torch.random.fork_rng(devices=[]):
                network = cls.build(encoding, shape, outcome.size)
            network.load_state_dict(load_file(folder / "weights.safetensors"))
            model = cls(network, encoding, outcome, shape, History(**saved["history"])).with_extras(saved)
        network.to(choose_device(device)).eval()
        return model


def as_array(tensor: Tensor) -> np.ndarray:
    return tensor.cpu().double().numpy()


class Dropout(nn.Module):
    """Draws on the CPU, so that a seed trains the same model on every device."""

    def __init__(self, share: float) -> None:
        super().__init__()
        self.share = share

    def forward(self, inputs: Tensor) -> Tensor:
        if not self.training:
            return inputs
        return inputs * (torch.rand(inputs.shape) >= self.share).to(inputs.device) / (1 - self.share)
