"""QXAI's BiLSTM with attention, whose sequence is the input variables.

The BiLSTM's states only score the variables. The context is the weighted sum of each variable's
own vector, so a variable with no weight has no direct path to the output.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from pave_model.binned.grid import Grid
from pave_model.binned.model import BinnedModel, code_embedding, states
from pave_model.data import Dataset
from pave_model.encoding import DEMOGRAPHIC_FEATURES, StandardEncoding
from pave_model.interface import AttentionModel
from pave_model.networks import as_array
from pave_model.pave.network import MASKED

FILTERS = 4  # learned weightings of the time bins, shared by the variables
SUMMARIES = 6


class BiLstmNetwork(nn.Module):
    def __init__(self, encoding: StandardEncoding, width: int, bins: int, outputs: int) -> None:
        super().__init__()
        measured = len(encoding.measured)
        self.filters = nn.Linear(bins, FILTERS, bias=False)
        self.weights = nn.Parameter(0.3 * torch.randn(measured, FILTERS + SUMMARIES, width))
        self.identity = nn.Parameter(0.1 * torch.randn(measured, width))
        self.layer = nn.LSTM(width, width // 2, batch_first=True, bidirectional=True)
        self.score = nn.Linear(width // 2 * 2, 1)
        # Codes can number thousands, so each has a score of its own and stays out of the BiLSTM.
        self.codes = code_embedding(encoding, width)
        self.code_score = nn.Parameter(torch.zeros(len(encoding.boolean)))
        self.hidden = nn.Linear(width + DEMOGRAPHIC_FEATURES, width)
        self.head = nn.Linear(width, outputs)

    def forward(self, grid: Grid) -> Tensor:
        context = self.attend(grid)[1]
        hidden = self.hidden(torch.cat([context, grid.demographics], 1)).relu()
        outputs: Tensor = self.head(hidden)
        return outputs

    def attend(self, grid: Grid) -> tuple[Tensor, Tensor]:
        """The weights of the measured variables and then the codes, and the context."""
        samples, bins, measured = grid.mask.shape
        series, share = grid.carried().mT, grid.mask.mean(1)
        mean = grid.values.mean(1) / share.clamp(min=1 / bins)
        spread = ((grid.values - mean[:, None]).abs() * grid.mask).mean(1) / share.clamp(min=1 / bins)
        summaries = torch.stack([series[..., -1], mean, spread, series.amin(-1), series.amax(-1), share], -1)
        features = torch.cat([summaries, self.filters(series)], -1)
        vectors = nn.functional.leaky_relu(
            torch.einsum("svf,vfw->svw", features, self.weights) + self.identity
        )
        scores = self.score(states(self.layer, vectors))[..., 0] if measured else share

        has_code = share.new_zeros(samples, len(self.code_score), dtype=torch.bool)
        has_code[grid.code_steps // bins, grid.codes] = True
        present = torch.cat([share > 0, has_code], 1)
        scores = torch.cat([scores, self.code_score.expand(samples, -1)], 1)
        alpha = scores.masked_fill(~present, MASKED).softmax(1) * present
        context = (alpha[:, :measured, None] * vectors).sum(1) + alpha[:, measured:] @ self.codes.weight
        return alpha, context


class BiLstmAttention(BinnedModel[BiLstmNetwork], AttentionModel):
    @classmethod
    def build(cls, encoding: StandardEncoding, shape: Mapping[str, Any], outputs: int) -> BiLstmNetwork:
        return BiLstmNetwork(encoding, shape["width"], shape["bins"], outputs)

    @torch.no_grad()
    def variable_attention(self, data: Dataset) -> tuple[list[str], np.ndarray]:
        weights = np.zeros((len(data), len(self.encoding.measured) + len(self.encoding.boolean)))
        for grid in self.inputs(data).batches():
            weights[grid.rows] = as_array(self.network.attend(grid)[0])
        return self.encoding.by_variable(weights)


MODEL = BiLstmAttention
