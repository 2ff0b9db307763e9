"""Where networks run, and the state that a thread needs there."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from threading import local

import torch

from pave_model.cores import R, T, cores, spread
from pave_model.errors import ModelError


class _Thread(local):
    flushes = False


_thread = _Thread()


def choose_device(name: str) -> torch.device:
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise ModelError(f'This machine has no device {name}; set device to "auto" or "cpu".')
    return device


@contextmanager
def denormals_flushed() -> Iterator[None]:
    """Sharp attention yields denormal numbers, on which many CPUs are several times slower."""
    before, _thread.flushes = _thread.flushes, True
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        _thread.flushes = before
        torch.set_flush_denormal(before)


@contextmanager
def one_thread() -> Iterator[None]:
    """Keeps PyTorch's operations on the calling thread, for the reason given in `cores`."""
    before = torch.get_num_threads()
    if before > 1:
        torch.set_num_threads(1)
    try:
        with denormals_flushed():
            yield
    finally:
        if before > 1:
            torch.set_num_threads(before)


def on_cores(work: Callable[[T], R], pieces: Iterable[T], device: torch.device) -> list[R]:
    """Each piece's result, without gradients. A GPU takes the pieces in turn."""
    return spread(torch.no_grad()(work), pieces, cores() if device.type == "cpu" else 1, one_thread)
