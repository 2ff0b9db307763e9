"""Training settings. Imports nothing heavy."""

import math
import re
from dataclasses import dataclass

_SMALLEST = {"folds": 3, "rounds": 1, "epochs": 1, "patience": 1, "batch_size": 1, "width": 2, "bins": 1}


@dataclass(frozen=True)
class Training:
    """How to cross-validate. A setting left at None takes the model's own default."""

    folds: int = 10
    rounds: int | None = None  # run only the first N of the `folds` rounds
    epochs: int | None = None
    patience: int | None = None  # stop after N epochs without a better validation loss
    batch_size: int = 64
    learning_rate: float | None = None
    width: int | None = None
    device: str = "auto"
    bins: int | None = None  # time steps across the window, for the models that need a grid

    def __post_init__(self) -> None:
        for name, smallest in _SMALLEST.items():
            value = getattr(self, name)
            if value is None and getattr(Training, name) is None:
                continue
            if type(value) is not int or value < smallest:
                raise ValueError(f"{name} must be a whole number from {smallest} up, not {value!r}")
        if self.rounds is not None and self.rounds > self.folds:
            raise ValueError(f"rounds must be at most folds ({self.folds}), not {self.rounds}")
        rate = self.learning_rate
        if rate is not None and not (isinstance(rate, int | float) and 0 < rate < math.inf):
            raise ValueError(f"learning_rate must be a number above 0, not {rate!r}")
        if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", str(self.device)):
            raise ValueError(f"device must be auto, cpu, cuda or cuda:N, not {self.device!r}")
