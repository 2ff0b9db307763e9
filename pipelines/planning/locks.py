"""OS file locks, which die with their process: a killed run never blocks the next."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from pipelines.progress import console


@contextmanager
def exclusively(path: Path, what: str, mode: int = 0o600) -> Iterator[None]:
    lock = FileLock(path, mode=mode)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        console.print(f"Waiting for another run, which is using {what}")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def is_held(path: Path) -> bool:
    try:
        with FileLock(path, timeout=0, mode=0o600):
            return False
    except Timeout:
        return True


def gpu_behind(device: str) -> str | None:
    """The card's UUID: its number depends on each process's CUDA_VISIBLE_DEVICES."""
    if device == "cpu":
        return None
    import torch

    from pave_model.devices import working_device

    card = working_device(device)
    return str(torch.cuda.get_device_properties(card).uuid) if card.type == "cuda" else None


@contextmanager
def gpu_turn(device: str) -> Iterator[None]:
    """Have the card to this step alone, among all of the machine's studies and users."""
    card = gpu_behind(device)
    if card is None:
        yield
        return
    import torch

    with exclusively(Path(tempfile.gettempdir()) / f"pave-gpu-{card}.lock", "the GPU", mode=0o666):
        try:
            yield
        finally:
            torch.cuda.empty_cache()
