"""PAVE's logit for many subsets of a sample's variables, from one pass of its attention.

Taking variables away only takes terms out of each softmax. So the attention that each event pays
is summed per variable once, and a coalition is then a small matrix product.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pave_model.batching import Streams
from pave_model.devices import denormals_flushed
from pave_model.pave.attention import blocks
from pave_model.pave.network import MASKED, PaveNetwork

CELLS_PER_BLOCK = 1 << 17  # coalitions times events; small enough for the cache
CELLS_PER_GPU_BLOCK = 1 << 24
# An event always attends to its own variable. With this much attention there, whatever
# underflowed in float32 is too small to matter in any coalition.
SAFE_SHARE = 1e-25


class _Sample(NamedTuple):
    queries: Tensor  # [features, events]
    keys: Tensor
    own: Tensor  # [events, 2]: V W_p and V W_h
    group: Tensor  # [events]: which of the sample's variables


@torch.no_grad()
@denormals_flushed()
def event_logits(
    network: PaveNetwork, streams: Streams, rows: np.ndarray, masks: np.ndarray, without_events: float
) -> np.ndarray:
    """`Attention.events` for sample `rows[i]` with the variables under `masks[i]`. `rows` ascend."""
    logits = np.full(len(rows), without_events)
    bounds = np.searchsorted(rows, np.arange(len(streams.data) + 1))
    for row, variables, sample in _samples(network, streams):
        asked = np.arange(*bounds[row : row + 2])
        own = masks[asked][:, variables]
        filled = own.any(1)
        if filled.any():
            coalitions = torch.as_tensor(own[filled], device=streams.device).to(sample.own.dtype)
            logits[asked[filled]] = _coalition_logits(sample, coalitions).cpu().numpy()
    return logits


def _samples(network: PaveNetwork, streams: Streams) -> Iterator[tuple[int, np.ndarray, _Sample]]:
    for batch in streams.batches():
        attention = network.attend(batch)
        for place, (row, length) in enumerate(zip(batch.rows, batch.lengths, strict=True)):
            start = streams.data.offsets[row]
            variables, group = np.unique(streams.data.variable[start : start + length], return_inverse=True)
            queries, keys = attention.queries[place, :, :length], attention.keys[place, :, :length]
            groups = torch.as_tensor(group, device=streams.device)
            yield row, variables, _Sample(queries, keys, attention.own[place, :, :length].T, groups)


def _coalition_logits(sample: _Sample, coalitions: Tensor) -> Tensor:
    """For coalitions as [coalitions, variables] of 0 and 1, none of them empty."""
    length, count = len(sample.group), coalitions.shape[1]
    member = torch.nn.functional.one_hot(sample.group, count).to(coalitions.dtype)
    weighted = torch.cat([torch.ones_like(sample.own[:, :1]), sample.own], 1)
    columns = (weighted[:, :, None] * member[:, None]).flatten(1)
    # [3, variables, events]: each event's attention to each variable, then weighted by `own`.
    sums = columns.new_empty(3 * count, length)
    for _, events, _ in blocks([length], coalitions.device):
        sums[:, events] = columns.T @ (sample.queries[:, events].T @ sample.keys).softmax(-1).T
    sums = sums.view(3, count, length)
    faint = (sums[0].gather(0, sample.group[None])[0] < SAFE_SHARE).nonzero()[:, 0]
    log_sums, means = _log_sums(sample, faint, columns) if len(faint) else (None, None)

    logits = []
    cells = CELLS_PER_BLOCK if coalitions.device.type == "cpu" else CELLS_PER_GPU_BLOCK
    for block in coalitions.split(max(1, cells // (length + len(faint) * count))):
        attended = block @ sums
        # The floor only reaches events that are absent, whose 0 / 0 would spoil the sum.
        attended = attended[1:].div_(attended[0].clamp_min_(SAFE_SHARE))
        absent = (1 - block) * MASKED
        if log_sums is not None and means is not None:
            shares = (log_sums[:, None] + absent).softmax(-1)
            attended[:, :, faint] = (shares @ means).permute(2, 1, 0)
        theta, pattern_logit = attended.add_(sample.own.T[:, None])
        gamma = theta.addmm_(absent, member.T).softmax(-1)
        logits.append(torch.linalg.vecdot(gamma, pattern_logit))
    return torch.cat(logits)


def _log_sums(sample: _Sample, events: Tensor, columns: Tensor) -> tuple[Tensor, Tensor]:
    """For these events, each variable's log-sum-exp of beta and its attention-weighted mean of `own`.

    Each variable is scaled by its own largest term, so nothing underflows.
    """
    count = columns.shape[1] // 3
    log_sums, means = [], []
    for block in events.split(max(1, CELLS_PER_BLOCK // len(sample.group))):
        beta = sample.queries[:, block].T @ sample.keys
        peak = beta.new_full((len(block), count), -torch.inf)
        peak.scatter_reduce_(1, sample.group.expand_as(beta), beta, "amax")
        sums = ((beta - peak[:, sample.group]).exp_() @ columns).view(-1, 3, count)
        log_sums.append(peak + sums[:, 0].log())
        means.append((sums[:, 1:] / sums[:, :1]).mT)
    return torch.cat(log_sums), torch.cat(means)
