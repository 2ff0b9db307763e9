"""What a model predicts: the shape and scale of its outputs for each kind of target."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from pave_model.data import Dataset
from pave_model.errors import TooFewSamples


@dataclass(frozen=True)
class Outcome:
    target: str = "binary"
    size: int = 1  # outputs per sample: more than one only for a multi-class target
    centre: float = 0.0  # a forecast is centre + scale * what the model learned
    scale: float = 1.0

    @classmethod
    def fit(cls, train: Dataset) -> Self:
        if len(np.unique(train.labels[train.lengths > 0])) < 2:
            raise TooFewSamples("The training folds need samples with events and two different labels.")
        if train.target == "regression":
            return cls(train.target, 1, float(np.median(train.labels)), float(train.labels.std()))
        return cls(train.target, len(train.classes) if train.target == "multiclass" else 1)

    def shape(self, samples: int) -> tuple[int, ...]:
        return (samples, self.size) if self.target == "multiclass" else (samples,)

    def standardised(self, data: Dataset) -> Dataset:
        """`data` with the labels that a model learns."""
        if self.target != "regression":
            return data
        return replace(data, label=(data.labels - self.centre) / self.scale)

    def prior(self, train: Dataset) -> np.ndarray:
        """The best constant output, on the scale that a model learns."""
        if self.target == "regression":
            return np.zeros(1)
        labels = train.labels[train.lengths > 0]
        if self.target == "binary":
            return np.log([labels.mean() / (1 - labels.mean())])
        return np.log((np.bincount(labels, minlength=self.size) + 1) / len(labels))

    def outputs(self, learned: np.ndarray) -> np.ndarray:
        return self.centre + self.scale * learned.reshape(self.shape(len(learned)))

    def scores(self, outputs: np.ndarray) -> np.ndarray:
        """A probability, one for each class, or the forecast."""
        if self.target == "regression":
            return outputs
        if self.target == "binary":
            return np.exp(-np.logaddexp(0, -outputs))
        return np.exp(outputs - np.logaddexp.reduce(outputs, axis=1, keepdims=True))
