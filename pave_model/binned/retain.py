"""RETAIN (Choi et al., 2016), with time bins as visits.

A bin's embedding is a sum over its events, and the logit is linear in the embeddings once the
two attentions are known. So each event has an exact share of the logit.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from pave_model.binned.grid import Grid
from pave_model.binned.model import DROPOUT, BinnedModel, code_embedding, states
from pave_model.data import Dataset
from pave_model.encoding import DEMOGRAPHIC_FEATURES, StandardEncoding
from pave_model.interface import EventModel
from pave_model.networks import Dropout, as_array


class RetainNetwork(nn.Module):
    def __init__(self, encoding: StandardEncoding, width: int) -> None:
        super().__init__()
        # A variable's value, then the fact of its measurement.
        self.measurements = nn.Parameter(0.1 * torch.randn(2, len(encoding.measured), width))
        self.codes = code_embedding(encoding, width)
        self.context = nn.Linear(DEMOGRAPHIC_FEATURES, width)
        self.alpha_layer = nn.GRU(width, width, batch_first=True)
        self.beta_layer = nn.GRU(width, width, batch_first=True)
        self.alpha = nn.Linear(width, 1)
        self.beta = nn.Linear(width, width)
        nn.init.ones_(self.beta.bias)  # open gates, so that the embeddings learn from the start
        self.dropout = Dropout(DROPOUT)
        self.readout = nn.Linear(width, 1, bias=False)
        self.head = nn.Linear(DEMOGRAPHIC_FEATURES, 1)

    def forward(self, grid: Grid) -> Tensor:
        visits, weights = self.attend(grid)
        logit: Tensor = self.readout(self.dropout((visits * weights).sum(1))) + self.head(grid.demographics)
        return logit

    def attend(self, grid: Grid) -> tuple[Tensor, Tensor]:
        """The bins' embeddings, and alpha times beta, both as [samples, bins, width]."""
        visits = torch.cat([grid.values, grid.mask], -1) @ self.measurements.flatten(0, 1)
        visits = grid.with_codes(visits, self.codes)
        backwards = (visits + self.context(grid.demographics)[:, None]).flip(1)
        alpha = self.alpha(states(self.alpha_layer, backwards)).softmax(1)
        beta = self.beta(states(self.beta_layer, backwards)).tanh()
        return visits, (alpha * beta).flip(1)


class Retain(BinnedModel[RetainNetwork], EventModel):
    @classmethod
    def build(cls, encoding: StandardEncoding, shape: Mapping[str, Any], outputs: int) -> RetainNetwork:
        return RetainNetwork(encoding, shape["width"])

    @torch.no_grad()
    def event_contributions(self, data: Dataset) -> np.ndarray:
        grids, network = self.inputs(data), self.network
        shares = np.zeros(len(grids.tokens))
        for grid in grids.batches():
            slopes = network.attend(grid)[1].flatten(0, 1) * network.readout.weight
            events, steps = grids.locate(grid.rows)
            is_code = grids.tokens[events] >= grids.measured
            shares[events[is_code]] = as_array((slopes[grid.code_steps] * network.codes(grid.codes)).sum(1))
            events = events[~is_code]
            cells = steps[~is_code] * grids.measured + grids.tokens[events]
            per_value, per_presence = as_array((slopes @ network.measurements.mT).flatten(1))[:, cells]
            # A bin holds the mean of a variable's measurements, so they divide its share.
            shares[events] = (per_value * grids.values[events] + per_presence) / np.bincount(cells)[cells]
        return shares


MODEL = Retain
