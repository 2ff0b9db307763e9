"""Self-attention over keys that are data, not parameters, in blocks that stay in the cache.

Tensors are [samples, features, events]. With fixed keys and values linear in them, the whole
gradient follows from a few attention-weighted moments of the keys. The forward pass collects
those, so no events x events matrix is kept or computed a second time.

A key is a one-hot token followed by a few terms. Tokens are looked up and summed by, never
multiplied with, so the work for a pair of events does not grow with the number of variables.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from pave_model.devices import on_cores

PAIRS_PER_BLOCK = 1 << 20
PAIRS_PER_GPU_BLOCK = 1 << 26

Block = tuple[slice, slice, int]


class Keys(NamedTuple):
    tokens: Tensor  # [samples, events]
    terms: Tensor  # the last features
    lengths: list[int]


def blocks(lengths: list[int], device: torch.device) -> Iterator[Block]:
    """(samples, queries, number of keys) for samples from longest to shortest."""
    pairs = PAIRS_PER_BLOCK if device.type == "cpu" else PAIRS_PER_GPU_BLOCK
    start = 0
    while start < len(lengths):
        length = lengths[start]
        count, step = max(1, pairs // length**2), max(1, pairs // length)
        for first in range(0, length, step):
            yield slice(start, start + count), slice(first, min(first + step, length)), length
        start += count


def bag_sums(table: Tensor, bags: Tensor, count: int, factors: Tensor) -> Tensor:
    """[factors, samples, count, columns]: the rows of each sample's table, weighted and summed by bag.

    `table` is [samples, rows, columns], `bags` is [samples, rows], and `factors` is [samples, factors, rows].
    """
    size, kinds, _ = factors.shape
    numbers = torch.arange(kinds * size * count, device=table.device)
    numbered, order = (numbers[::count].view(kinds, size, 1) + bags).flatten().sort(stable=True)
    sums = embedding_bag(
        order % bags.numel(),
        table.flatten(0, 1),
        torch.searchsorted(numbered, numbers),
        mode="sum",
        per_sample_weights=factors.transpose(0, 1).take(order),
    )
    return sums.view(kinds, size, count, -1)


def _weights(queries: Tensor, keys: Keys, block: Block) -> Tensor:
    """[samples, keys, queries]: the softmax before it is divided by its sum."""
    samples, rows, length = block
    own = queries[samples, :, rows] * math.log2(math.e)  # exp2 is several times faster than exp
    size, features, _ = own.shape
    places = keys.tokens[samples, :length] + features * torch.arange(size, device=own.device)[:, None]
    weights = own.flatten(0, 1).index_select(0, places.flatten()).view(size, length, -1)
    terms = keys.terms[samples, :, :length]
    weights.baddbmm_(terms.mT, own[:, -terms.shape[1] :])
    return weights.sub_(weights.amax(1, keepdim=True)).exp2_()


def _with_ones(values: Tensor) -> Tensor:
    return torch.cat([torch.ones_like(values[:, :1]), values], 1)


def _weighted_means(queries: Tensor, keys: Keys, values: Tensor) -> Tensor:
    means, factors = torch.zeros_like(values), _with_ones(values)

    def attend(block: Block) -> None:
        samples, rows, length = block
        sums = torch.bmm(factors[samples, :, :length], _weights(queries, keys, block))
        means[samples, :, rows] = sums[:, 1:] / sums[:, :1]

    on_cores(attend, blocks(keys.lengths, queries.device), queries.device)
    return means


def _moments(queries: Tensor, keys: Keys, values: Tensor) -> Tensor:
    """[samples, 1 + values, features, events]: the weighted mean of the keys, and of each value times them."""
    factors, count = _with_ones(values), queries.shape[1] - keys.terms.shape[1]
    moments = queries.new_zeros(len(queries), factors.shape[1], *queries.shape[1:])

    def attend(block: Block) -> None:
        samples, rows, length = block
        weights, own = _weights(queries, keys, block), factors[samples, :, :length]
        of_tokens = bag_sums(weights, keys.tokens[samples, :length], count, own).transpose(0, 1)
        products = own[:, :, None] * keys.terms[samples, None, :, :length]
        of_terms = torch.bmm(products.flatten(1, 2), weights).unflatten(1, products.shape[1:3])
        total = of_tokens[:, :1].sum(2, keepdim=True)
        torch.div(of_tokens, total, out=moments[samples, :, :count, rows])
        torch.div(of_terms, total, out=moments[samples, :, count:, rows])

    on_cores(attend, blocks(keys.lengths, queries.device), queries.device)
    return moments


class _FixedKeyAttention(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, queries: Tensor, readout: Tensor, keys: Keys, values: Tensor) -> Tensor:
        moments = _moments(queries, keys, values)
        attended = torch.bmm(readout.expand(len(moments), -1, -1), moments[:, 0])
        ctx.save_for_backward(moments, attended)
        return attended

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, Tensor, None, None]:
        moments, attended = ctx.saved_tensors
        # d attended / d query is the covariance of value and key under that query's attention.
        to_queries = moments[:, 0] * -(upstream * attended).sum(1, keepdim=True)
        for output in range(upstream.shape[1]):
            to_queries.addcmul_(moments[:, 1 + output], upstream[:, output, None])
        return to_queries, (upstream @ moments[:, 0].mT).sum(0), None, None


def fixed_key_attention(queries: Tensor, keys: Keys, readout: Tensor, values: Tensor) -> Tensor:
    """sum_j softmax_j(query_i . key_j) value_j, where value_j is readout key_j. The keys have no gradient."""
    if torch.is_grad_enabled():
        attended: Tensor = _FixedKeyAttention.apply(queries, readout, keys, values.detach())
        return attended
    return _weighted_means(queries, keys, values)
