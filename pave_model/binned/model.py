"""What the models on time bins share."""

import torch
from torch import Tensor, nn

from pave_model.binned.grid import Grid, Grids
from pave_model.data import Dataset
from pave_model.encoding import DEMOGRAPHIC_FEATURES, StandardEncoding
from pave_model.networks import N, NetworkModel

DROPOUT = 0.2


class BinnedModel(NetworkModel[N, StandardEncoding]):
    """Its network's last layer is named `head`, unless it overrides `output_bias`."""

    ENCODING = StandardEncoding
    SHAPE = ("width", "bins")

    def inputs(self, data: Dataset) -> Grids:
        return Grids(data, self.encoding, self.device, self.shape["bins"], self.shape["width"])

    def output_bias(self) -> Tensor:
        return self.network.get_parameter("head.bias")


class BinEmbedding(nn.Module):
    """A vector for each bin, from its carried values, its mask, its codes and the demographics."""

    def __init__(self, encoding: StandardEncoding, width: int) -> None:
        super().__init__()
        self.linear = nn.Linear(2 * len(encoding.measured) + DEMOGRAPHIC_FEATURES, width)
        self.codes = code_embedding(encoding, width)

    def forward(self, grid: Grid) -> Tensor:
        demographics = grid.demographics[:, None].expand(-1, grid.mask.shape[1], -1)
        embedded: Tensor = self.linear(torch.cat([grid.carried(), grid.mask, demographics], -1))
        return grid.with_codes(embedded, self.codes)


def code_embedding(encoding: StandardEncoding, width: int) -> nn.Embedding:
    embedding = nn.Embedding(len(encoding.boolean), width)
    nn.init.normal_(embedding.weight, std=0.05)  # a rare code starts with little to say
    return embedding


def states(layer: nn.RNNBase, steps: Tensor) -> Tensor:
    """A recurrent layer's output at each step, in full float32 on every device."""
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        outputs: Tensor = layer(steps)[0]
    return outputs
