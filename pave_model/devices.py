"""Where networks run, and the state that a thread needs there."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from threading import local

import torch

from pave_model.cores import R, T, cores, spread
from pave_model.errors import ModelError


class _Thread(local):
    flushes = False


_thread = _Thread()


def choose_device(name: str) -> torch.device:
    """The device that a setting names. "auto" is the card only if it works."""
    if name == "auto":
        return _best_device()
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise ModelError(f'This machine has no device {name}; set device to "auto" or "cpu".')
    return device


def working_device(name: str) -> torch.device:
    """The same, tried before any time is spent on it."""
    device = choose_device(name)
    if device.type == "cuda" and (fault := _fault_of(device)):
        raise ModelError(f'The device {name} cannot be used: {fault} Set device to "auto" or "cpu".')
    return device


@cache
def _best_device() -> torch.device:
    if not torch.cuda.device_count():
        return torch.device("cpu")
    if fault := _fault_of(torch.device("cuda")):
        print(f"Using the CPU, since the GPU cannot be used: {fault}", file=sys.stderr)
    return torch.device("cpu" if fault else "cuda")


@cache
def _fault_of(card: torch.device) -> str | None:
    """PyTorch counts cards whose driver is too old, and those that it has no kernels for. Only a sum tells."""
    try:
        torch.ones(1, device=card).add(1).item()
    except (RuntimeError, AssertionError, torch.cuda.DeferredCudaCallError) as error:
        return str(error).strip().partition("\n")[0].rstrip(".") + "."
    return None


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
