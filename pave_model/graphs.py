"""Training on a GPU by replaying CUDA graphs.

A step of a small network is some 200 kernels, each quicker than Python takes to launch it. A
graph launches them all at once, but only for one shape, so batches are padded to a few lengths.
"""

from collections.abc import Callable, Mapping
from threading import Lock
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from pave_model.batching import Batch, Inputs, Streams
from pave_model.training import Trainer

MAX_GRAPH_SLOTS = 1 << 17  # a larger step runs in passes, with no graph, which bounds a graph's memory
LENGTHS_PER_DOUBLING = 4
SMALLEST_STEP = 32
MOST_ROUNDS = 10
BYTES_PER_ROUND = 3 << 30

_recording = Lock()  # PyTorch records or frees one graph at a time


def rounds_that_fit(device: torch.device) -> int:
    """One round's small kernels leave most of a GPU idle, so several rounds share it."""
    return max(1, min(MOST_ROUNDS, torch.cuda.mem_get_info(device)[0] // BYTES_PER_ROUND))


def padded_length(length: int) -> int:
    step = max(SMALLEST_STEP, (1 << length.bit_length() - 1) // LENGTHS_PER_DOUBLING)
    return -(-length // step) * step


class GraphTrainer(Trainer):
    """For a network whose kernels depend on its batch's shape alone. It needs `devices.own_stream`."""

    train: Streams

    def __init__(self, network: nn.Module, train: Streams, settings: Mapping[str, Any]) -> None:
        super().__init__(network, train, settings)
        self._indices: dict[tuple[object, ...], Tensor] = {}
        self._graphs: dict[tuple[object, ...], torch.cuda.CUDAGraph] = {}
        # The graphs share their memory, since they run in turn and leave nothing in it.
        self._pool = torch.cuda.graph_pool_handle()

    def learn(self, rows: np.ndarray) -> None:
        if len(rows) * self.train.lengths[rows].max() > MAX_GRAPH_SLOTS:
            super().learn(rows)
        else:
            self._replay(self.train, rows, lambda batch, index: self.step([(batch, self.labels[index])]))

    def add_losses(self, streams: Inputs, labels: Tensor) -> None:
        assert isinstance(streams, Streams)
        for rows in streams.passes():
            self._replay(streams, rows, lambda batch, index: self.add_loss(batch, labels[index]))

    def close(self) -> None:
        with _recording:
            self._graphs.clear()
            torch.cuda.empty_cache()

    def _replay(self, streams: Streams, rows: np.ndarray, work: Callable[[Batch, Tensor], object]) -> None:
        """A shape's first batch runs as usual, which loads its kernels. Its second is recorded."""
        length = padded_length(int(streams.lengths[rows].max()))
        shape = (streams, self.network.training, len(rows), length)
        if shape not in self._indices:
            index = self._indices[shape] = torch.tensor(rows, device=streams.device)
            with _recording:
                work(streams.padded(index, length), index)
            return
        index = self._indices[shape].copy_(torch.from_numpy(rows), non_blocking=True)
        if shape not in self._graphs:
            with _recording:
                graph = self._graphs[shape] = torch.cuda.CUDAGraph()
                graph.capture_begin(self._pool, capture_error_mode="thread_local")
                try:
                    work(streams.padded(index, length), index)
                finally:
                    graph.capture_end()
                    del graph
        self._graphs[shape].replay()
