"""Equations 1 to 8 of the PAVE paper as printed: the tests' oracle and the benchmarks' baseline."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from pave_model.batching import Batch, Streams
from pave_model.data import Dataset
from pave_model.encoding import Encoding
from pave_model.networks import NetworkModel
from pave_model.pave.network import PaveNetwork


class LiteralPave(PaveNetwork):
    """Shares only its parameters with the folded network, so the two can swap weights."""

    def forward(self, batch: Batch) -> Tensor:
        Q, K, V = (x[:, None] for x in self._queries_keys_values(batch))
        attended = F.scaled_dot_product_attention(Q, K, V, batch.valid[:, None, None], scale=1.0)
        P = (V + attended)[:, 0]  # equation 6
        h = (self._gamma(P, batch)[:, :, None] * P).sum(1)  # equation 7
        logits: Tensor = self.W_h(h)[:, 0]  # equation 8, before the sigmoid
        return logits

    def rates(self, batch: Batch) -> Tensor:
        """Equation 10, as [samples, events, events]."""
        Q, K, V = self._queries_keys_values(batch)
        alpha = (Q @ K.mT).masked_fill(~batch.valid[:, None], -torch.inf).softmax(-1)
        return self._gamma(V + alpha @ V, batch)[:, :, None] * alpha

    def _gamma(self, P: Tensor, batch: Batch) -> Tensor:
        theta: Tensor = self.W_p(P)[:, :, 0]
        return theta.masked_fill(~batch.valid, -torch.inf).softmax(-1)

    def _sinusoid(self, x: Tensor) -> Tensor:
        k = self.event.embedding_dim
        j = torch.arange(k, device=x.device)
        quarter_turn = j % 2 * torch.pi / 2  # makes the odd dimensions cosines
        return torch.sin(x[:, :, None] * (j / k) + quarter_turn).to(self.event.weight.dtype)

    def _queries_keys_values(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        v_t = self._sinusoid(batch.times)  # equation 1
        v_ev = self._sinusoid(batch.values)  # equation 2
        v_ee = self.event(batch.tokens)
        has_value = (batch.tokens < self.measured)[:, :, None]
        v_e = torch.where(has_value, self.W_v(v_ev) + self.W_e(v_ee), v_ee)  # equation 3
        v_d = self.demographic(batch.demographics)
        v_da = (self.W_vd(v_d).mT + self.W_ve(v_e)).softmax(-1) @ v_d  # equation 4
        q = self.W_qe(v_e) + self.W_qt(v_t) + self.W_qd(v_da)  # equation 5
        return self.W_Q(q), self.W_K(q), self.W_V(q)


class LiteralTraining(NetworkModel[LiteralPave, Encoding]):
    """The equations in the product's training protocol, with its batches of similar length."""

    @classmethod
    def build(cls, encoding: Encoding, shape: Mapping[str, Any], outputs: int) -> LiteralPave:
        return LiteralPave(len(encoding.measured), len(encoding.boolean), shape["width"])

    def inputs(self, data: Dataset) -> Streams:
        return Streams(data, self.encoding, self.device)

    def output_bias(self) -> Tensor:
        return self.network.W_h.bias
