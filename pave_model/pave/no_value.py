"""The paper's second ablation: PAVE on a grid of mean-filled values, with no value embedding.

A time bin takes the place of an event. Its vector of values goes through one linear map, and
equations 4 to 8 follow unchanged. Attention pairs bins, not findings, so there are no patterns.
"""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pave_model.binned.grid import Grid
from pave_model.binned.model import BinnedModel
from pave_model.encoding import StandardEncoding
from pave_model.pave.basis import chebyshev_terms
from pave_model.pave.network import PaveNetwork, pooled


class PrefilledNetwork(PaveNetwork):
    """Folded like its parent: attention runs on a bin's values and time terms."""

    def __init__(self, measured: int, boolean: int, width: int) -> None:
        super().__init__(measured, boolean, width)
        # A bin sums many of these rows, where an event has only one.
        nn.init.normal_(self.event.weight, std=0.3 / max(measured, 1) ** 0.5)

    def forward(self, grid: Grid) -> Tensor:  # type: ignore[override]
        samples, bins, _ = grid.values.shape
        codes, code_counts = grid.present_codes()
        tokens = torch.cat([torch.arange(self.measured, device=codes.device), self.measured + codes])
        times = (torch.arange(bins, device=codes.device).flip(0) + 0.5) / bins
        terms = torch.stack([torch.ones_like(times), *chebyshev_terms(times)], -1).expand(samples, -1, -1)
        # A bin without a measurement holds 0, which is the variable's training mean.
        features = torch.cat([grid.values, code_counts, terms], -1)

        rows = torch.cat([self.W_qe(self.event(tokens)), self.W_qt(self.sinusoids)])
        contexts, mixture = self._contexts(), self._demographic_mixture(grid.groups)
        Q, Q_context, K, heads = self._project(rows, contexts)
        if len(rows) <= K.shape[1]:
            queries, keys = features @ (Q @ K.T) + (mixture @ (Q_context @ K.T))[:, None], features
        else:
            queries, keys = features @ Q + (mixture @ Q_context)[:, None], features @ K
        own = F.linear(features, heads @ rows.T)
        alpha = (queries @ keys.mT).softmax(-1)
        _, events = pooled((own + alpha @ own).mT, torch.ones_like(times, dtype=torch.bool))
        return self._demographic_logit(mixture, contexts @ heads[1]) + events


class PaveNoValue(BinnedModel[PrefilledNetwork]):
    @classmethod
    def build(cls, encoding: StandardEncoding, shape: Mapping[str, Any], outputs: int) -> PrefilledNetwork:
        return PrefilledNetwork(len(encoding.measured), len(encoding.boolean), shape["width"])

    def output_bias(self) -> Tensor:
        return self.network.W_h.bias


MODEL = PaveNoValue
