"""QXAI's artificial neural network: five layers with LeakyReLU, on rich summaries."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from pave_model.batching import EqualSized
from pave_model.data import Dataset
from pave_model.encoding import StandardEncoding
from pave_model.networks import Dropout, NetworkModel
from pave_model.tabular.summaries import RICH, dense, summary_table, table_width

SUMMARIES = (*RICH, "measured")
HIDDEN_LAYERS = 4
DROPOUT = 0.3


class Rows(NamedTuple):
    rows: np.ndarray
    features: Tensor


class SummaryRows(EqualSized):
    def __init__(self, data: Dataset, encoding: StandardEncoding, device: torch.device, width: int) -> None:
        super().__init__(data, device, max(width, table_width(encoding, SUMMARIES)))
        self.table = summary_table(data, encoding, SUMMARIES, missing=0)

    def batch(self, rows: np.ndarray) -> Rows:
        return Rows(rows, torch.tensor(dense(self.table[rows]), device=self.device))


class AnnNetwork(nn.Module):
    """A linear path runs beside the layers, so dropout cannot blur a forecast that follows one input."""

    def __init__(self, features: int, width: int, outputs: int) -> None:
        super().__init__()
        self.hidden = nn.Sequential()
        for inputs in [features] + [width] * (HIDDEN_LAYERS - 1):
            self.hidden.extend([nn.Linear(inputs, width), nn.LeakyReLU(), Dropout(DROPOUT)])
        self.head = nn.Linear(width, outputs)
        self.direct = nn.Linear(features, outputs, bias=False)
        nn.init.zeros_(self.direct.weight)

    def forward(self, batch: Rows) -> Tensor:
        outputs: Tensor = self.head(self.hidden(batch.features)) + self.direct(batch.features)
        return outputs


class Ann(NetworkModel[AnnNetwork, StandardEncoding]):
    ENCODING = StandardEncoding

    @classmethod
    def build(cls, encoding: StandardEncoding, shape: Mapping[str, Any], outputs: int) -> AnnNetwork:
        return AnnNetwork(table_width(encoding, SUMMARIES), shape["width"], outputs)

    def inputs(self, data: Dataset) -> SummaryRows:
        return SummaryRows(data, self.encoding, self.device, self.shape["width"])

    def output_bias(self) -> Tensor:
        return self.network.head.bias


MODEL = Ann
