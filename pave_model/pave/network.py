"""Equations 1 to 8 of the PAVE paper, folded.

Everything before the attention is linear, so an event's embedding is q = features M + context:
the features are its one-hot token and the Chebyshev terms of its value and time, M depends on
the parameters alone, and the context on the patient's demographics alone. Attention therefore
runs on the features, a few dozen wide, with the outputs and gradients of the full-width model.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pave_model.batching import Batch
from pave_model.encoding import DEMOGRAPHIC_GROUPS
from pave_model.pave.attention import Keys, fixed_key_attention
from pave_model.pave.basis import DEGREE, chebyshev_terms, sinusoid_coefficients

MASKED = -1e30  # finite, so that zero times it is zero
ALWAYS_ONE_HOT = 96  # tokens; up to here one-hot keys are the faster at any width


@dataclass(frozen=True)
class Attention:
    """One forward pass: logit = demographics + events."""

    queries: Tensor  # [samples, features, events]; alpha_ij = softmax_j(query_i . key_j)
    keys: Tensor
    gamma: Tensor  # [samples, events]
    own: Tensor  # [samples, 2, events]: V W_p and u = V W_h, without their demographic parts
    events: Tensor  # [samples]: sum_ij gamma_i alpha_ij (u_i + u_j)
    demographics: Tensor  # [samples]: the rest of the logit, b_h included


class PaveNetwork(nn.Module):
    """Layers bear the paper's names. Tokens below `measured` have a value; the rest are Boolean."""

    sinusoids: Tensor

    def __init__(self, measured: int, boolean: int, width: int, uses_time: bool = True) -> None:
        super().__init__()
        self.measured = measured
        self.uses_time = uses_time
        self.register_buffer("sinusoids", sinusoid_coefficients(width), persistent=False)
        self.event = nn.Embedding(measured + boolean, width)
        # At PyTorch's unit scale the embeddings drown out the values, and training stalls.
        nn.init.normal_(self.event.weight, std=0.3)
        self.demographic = nn.Embedding(DEMOGRAPHIC_GROUPS, width)
        nn.init.zeros_(self.demographic.weight)  # a group that training never sees adds no noise
        self.W_v = nn.Linear(width, width, bias=False)
        self.W_e = nn.Linear(width, width)
        self.W_vd = nn.Linear(width, 1, bias=False)
        self.W_ve = nn.Linear(width, 1, bias=False)  # cancels in its softmax, as do b_K and b_p
        self.W_qe = nn.Linear(width, width, bias=False)
        self.W_qt = nn.Linear(width, width, bias=False)
        self.W_qd = nn.Linear(width, width)
        self.W_Q = nn.Linear(width, width)
        self.W_K = nn.Linear(width, width)
        self.W_V = nn.Linear(width, width)
        self.W_p = nn.Linear(width, 1)
        self.W_h = nn.Linear(width, 1)

    def forward(self, batch: Batch) -> Tensor:
        attention = self.attend(batch)
        return attention.demographics + attention.events

    def attend(self, batch: Batch) -> Attention:
        one_hot_limit = max(self.event.embedding_dim, ALWAYS_ONE_HOT)
        if self.event.num_embeddings <= ALWAYS_ONE_HOT:
            present = torch.arange(self.event.num_embeddings, device=batch.tokens.device)
            tokens = batch.tokens
        else:
            present, tokens = batch.tokens.unique(return_inverse=True)
        rows, contexts = self._fold(present)
        mixture = self._demographic_mixture(batch.demographics)
        has_value = batch.tokens < self.measured
        terms = [term * has_value for term in chebyshev_terms(batch.values)]
        if self.uses_time:
            terms += chebyshev_terms(batch.times)

        Q, Q_context, K, heads = self._project(rows, contexts)
        attention = _narrow_attention if len(present) <= one_hot_limit else _wide_attention
        queries, keys, own, attended = attention(
            batch, tokens, terms, Q, Q_context, K, mixture, heads @ rows.T
        )
        gamma, events = pooled(own + attended, batch.valid)
        demographics = self._demographic_logit(mixture, contexts @ heads[1])
        return Attention(queries, keys, gamma, own, events, demographics)

    def _project(self, rows: Tensor, contexts: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Equation 6's queries of the rows and of the contexts, its keys, and V's two uses.

        The context shifts all of a patient's keys alike, so only queries keep it.
        """
        projected = F.linear(torch.cat([rows, contexts]), self.W_Q.weight)
        Q, Q_context = projected[: len(rows)], projected[len(rows) :] + self.W_Q.bias
        heads = torch.cat([self.W_p.weight, self.W_h.weight]) @ self.W_V.weight
        return Q, Q_context, F.linear(rows, self.W_K.weight), heads

    def demographic_logit(self, groups: Tensor) -> Tensor:
        """`Attention.demographics`, which needs no events."""
        context_u = self._contexts() @ (self.W_h.weight @ self.W_V.weight)[0]
        return self._demographic_logit(self._demographic_mixture(groups), context_u)

    def _demographic_logit(self, mixture: Tensor, context_u: Tensor) -> Tensor:
        # Twice, since P_i holds both V_i and a weighted mean of the V_j.
        return 2 * (mixture @ context_u + self.W_h.weight @ self.W_V.bias) + self.W_h.bias

    def _demographic_mixture(self, groups: Tensor) -> Tensor:
        """Equation 4's weights, as [samples, DEMOGRAPHIC_GROUPS]."""
        beta = self.W_vd(self.demographic.weight).T
        member = F.one_hot(groups, DEMOGRAPHIC_GROUPS).any(1)
        return torch.where(member, beta, MASKED).softmax(-1)

    def _contexts(self) -> Tensor:
        """Each demographic group's term of equation 5, with b_q."""
        contexts: Tensor = self.W_qd(self.demographic.weight)
        return contexts

    def _fold(self, present: Tensor) -> tuple[Tensor, Tensor]:
        """Equations 1 to 5: M, with rows for these tokens then for the terms, and the contexts."""
        embedded = self.event(present)
        value = self.W_v(self.sinusoids)
        # Tokens ascend, so the rows that may need W_e come first, and thousands of codes can skip it.
        first, codes = embedded[: self.measured], embedded[self.measured :]
        is_measured = (present[: self.measured] < self.measured)[:, None]
        first = torch.where(is_measured, self.W_e(first) + value[0], first)
        event = self.W_qe(torch.cat([first, codes, value[1:]]))
        if not self.uses_time:
            return event, self._contexts()
        time = self.W_qt(self.sinusoids)
        # Every event has one token, so the token rows can carry the constant term of time.
        rows = torch.cat([event[:-DEGREE] + time[0], event[-DEGREE:], time[1:]])
        return rows, self._contexts()


def pooled(patterns: Tensor, valid: Tensor) -> tuple[Tensor, Tensor]:
    """Gamma and the events' logit. Equations 7 and 8 see each pattern P_i only as P_i W_p and P_i W_h."""
    theta, pattern_logit = patterns.unbind(1)
    gamma = theta.masked_fill(~valid, MASKED).softmax(-1)
    return gamma, (gamma * pattern_logit).sum(-1)


def _narrow_attention(
    batch: Batch,
    tokens: Tensor,
    terms: list[Tensor],
    Q: Tensor,
    Q_context: Tensor,
    K: Tensor,
    mixture: Tensor,
    readout: Tensor,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The features themselves are the keys. A last one marks padding, which every query shuns."""
    count = len(K) - len(terms)
    keys = K.new_zeros(len(tokens), len(K) + 1, tokens.shape[1])
    keys.scatter_(1, tokens[:, None], 1.0)
    keys[:, count:] = torch.stack([*terms, (~batch.valid).to(K.dtype)], 1)
    affinity = F.pad(K @ Q.T, (0, 1, 0, 1))
    shift = F.pad(mixture @ (Q_context @ K.T), (0, 1), value=MASKED)
    # Every event has one token, so the token columns can carry the shift.
    queries = torch.bmm(affinity + F.pad(shift[:, :, None].expand(-1, -1, count), (0, len(terms) + 1)), keys)
    readout = F.pad(readout, (0, 1))
    own = torch.bmm(readout.expand(len(keys), -1, -1), keys)
    fixed = Keys(tokens, keys[:, count:], batch.lengths)
    return queries, keys, own, fixed_key_attention(queries, fixed, readout, own)


def _wide_attention(
    batch: Batch,
    tokens: Tensor,
    terms: list[Tensor],
    Q: Tensor,
    Q_context: Tensor,
    K: Tensor,
    mixture: Tensor,
    readout: Tensor,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """With more tokens than dimensions, the embeddings are narrower than the one-hot features."""
    stacked = torch.stack(terms, -1)

    def per_event(rows: Tensor) -> Tensor:
        return F.embedding(tokens, rows) + stacked @ rows[-len(terms) :]

    queries, keys = per_event(Q) + (mixture @ Q_context)[:, None], per_event(K)
    own = per_event(readout.T)
    values = F.pad(own, (0, K.shape[1] - len(readout)))  # the fused kernel wants equal widths
    attended = F.scaled_dot_product_attention(
        queries[:, None], keys[:, None], values[:, None], batch.valid[:, None, None], scale=1.0
    )
    return queries.mT, keys.mT, own.mT, attended[:, 0, :, : len(readout)].mT
