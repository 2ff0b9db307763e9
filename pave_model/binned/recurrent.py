"""One recurrent layer over the time bins: the GRU and LSTM baselines."""

from collections.abc import Mapping
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from pave_model.binned.grid import Grid
from pave_model.binned.model import DROPOUT, BinEmbedding, BinnedModel, states
from pave_model.encoding import StandardEncoding
from pave_model.networks import Dropout


class RecurrentNetwork(nn.Module):
    """Reads out the last state and the mean state, so that early bins count from the first step on."""

    def __init__(self, layer: nn.RNNBase, encoding: StandardEncoding, outputs: int) -> None:
        super().__init__()
        self.embed = BinEmbedding(encoding, layer.input_size)
        self.layer = layer
        self.dropout = Dropout(DROPOUT)
        self.head = nn.Linear(2 * layer.hidden_size, outputs)

    def forward(self, grid: Grid) -> Tensor:
        hidden = states(self.layer, self.embed(grid))
        outputs: Tensor = self.head(self.dropout(torch.cat([hidden[:, -1], hidden.mean(1)], 1)))
        return outputs


class Recurrent(BinnedModel[RecurrentNetwork]):
    LAYER: ClassVar[type[nn.GRU | nn.LSTM]]

    @classmethod
    def build(cls, encoding: StandardEncoding, shape: Mapping[str, Any], outputs: int) -> RecurrentNetwork:
        return RecurrentNetwork(
            cls.LAYER(shape["width"], shape["width"], batch_first=True), encoding, outputs
        )
