"""IFM, as the PAVE paper describes it: RETAIN's idea, with attention to position and no recurrence.

It knows the order of a sample's occupied bins, and not the time between them.
"""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from pave_model.binned.grid import Grid
from pave_model.binned.model import DROPOUT, BinEmbedding, BinnedModel
from pave_model.encoding import StandardEncoding
from pave_model.networks import Dropout
from pave_model.pave.network import MASKED


class IfmNetwork(nn.Module):
    def __init__(self, encoding: StandardEncoding, width: int, bins: int, outputs: int) -> None:
        super().__init__()
        self.embed = BinEmbedding(encoding, width)
        self.position = nn.Embedding(bins, width)
        nn.init.zeros_(self.position.weight)
        self.hidden = nn.Linear(width, width)
        self.alpha = nn.Linear(width, 1)
        self.recency = nn.Parameter(torch.tensor(0.5))
        self.beta = nn.Linear(width, width)
        nn.init.ones_(self.beta.bias)  # open gates, so that the embeddings learn from the start
        self.dropout = Dropout(DROPOUT)
        self.head = nn.Linear(width, outputs)

    def forward(self, grid: Grid) -> Tensor:
        occupied = grid.mask.any(-1)
        occupied.view(-1)[grid.code_steps] = True
        occupied[:, -1] = True  # which lets a sample with no events attend to its demographics
        later = (occupied.flip(1).cumsum(1).flip(1) - 1).clamp(min=0)
        visits = self.embed(grid)
        hidden = (self.hidden(visits) + self.position(later)).relu()
        scores = self.alpha(hidden) - self.recency * later.log1p()[..., None]
        alpha = scores.masked_fill(~occupied[..., None], MASKED).softmax(1)
        outputs: Tensor = self.head(self.dropout((alpha * self.beta(hidden).tanh() * visits).sum(1)))
        return outputs


class Ifm(BinnedModel[IfmNetwork]):
    @classmethod
    def build(cls, encoding: StandardEncoding, shape: Mapping[str, Any], outputs: int) -> IfmNetwork:
        return IfmNetwork(encoding, shape["width"], shape["bins"], outputs)


MODEL = Ifm
