"""Self-attention over keys that are data, not parameters, in blocks that stay in the cache.

Tensors are [samples, features, events]. With fixed keys and values linear in them, the whole
gradient follows from a few attention-weighted moments of the keys. The forward pass collects
those, so no events x events matrix is kept or computed a second time.
"""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from pave_model.devices import on_cores

PAIRS_PER_BLOCK = 1 << 20
PAIRS_PER_GPU_BLOCK = 1 << 26


def blocks(lengths: list[int], device: torch.device) -> Iterator[tuple[slice, slice, int]]:
    """(samples, queries, number of keys) for samples from longest to shortest."""
    pairs = PAIRS_PER_BLOCK if device.type == "cpu" else PAIRS_PER_GPU_BLOCK
    start = 0
    while start < len(lengths):
        length = lengths[start]
        count, step = max(1, pairs // length**2), max(1, pairs // length)
        for first in range(0, length, step):
            yield slice(start, start + count), slice(first, min(first + step, length)), length
        start += count


def _weighted_means(queries: Tensor, keys: Tensor, values: Tensor, lengths: list[int]) -> Tensor:
    means = torch.zeros_like(values)

    def attend(block: tuple[slice, slice, int]) -> None:
        samples, rows, length = block
        weights = torch.bmm(queries[samples, :, rows].mT, keys[samples, :, :length])
        torch.softmax(weights, -1, out=weights)
        means[samples, :, rows] = torch.bmm(values[samples, :, :length], weights.mT)

    on_cores(attend, blocks(lengths, keys.device), keys.device)
    return means


class _FixedKeyAttention(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, queries: Tensor, keys: Tensor, readout: Tensor, lengths: list[int]) -> Tensor:
        values = readout @ keys
        factors = torch.cat([torch.ones_like(values[:, :1]), values], 1)
        products = factors[:, :, None] * keys[:, None]
        moments = _weighted_means(queries, keys, products.flatten(1, 2), lengths).view_as(products)
        attended = readout @ moments[:, 0]
        ctx.save_for_backward(moments, attended)
        return attended

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, None, Tensor, None]:
        moments, attended = ctx.saved_tensors
        # d attended / d query is the covariance of value and key under that query's attention.
        to_queries = moments[:, 0] * -(upstream * attended).sum(1, keepdim=True)
        for output in range(upstream.shape[1]):
            to_queries.addcmul_(moments[:, 1 + output], upstream[:, output, None])
        return to_queries, None, (upstream @ moments[:, 0].mT).sum(0), None


def fixed_key_attention(queries: Tensor, keys: Tensor, readout: Tensor, lengths: list[int]) -> Tensor:
    """sum_j softmax_j(query_i . key_j) (readout key_j), with no gradient for the keys."""
    if torch.is_grad_enabled():
        attended: Tensor = _FixedKeyAttention.apply(queries, keys, readout, lengths)
        return attended
    return _weighted_means(queries, keys, readout @ keys, lengths)
