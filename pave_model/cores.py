"""Independent pieces of work on several cores, each piece on one thread.

Threads that share one operation wait for each other at its end, spinning. When another program
takes one of their cores, every operation waits for that core, and training is many times slower.
Whole pieces never wait for each other, and their results do not depend on the number of cores.
"""

from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from contextlib import AbstractContextManager
from threading import Event, local
from typing import TypeVar

import pyarrow as pa

T = TypeVar("T")
R = TypeVar("R")


class _Worker(local):
    cores = 0  # this thread's share; 0 outside `spread`
    stop = Event()


_worker = _Worker()


def cores() -> int:
    """The cores that this thread may use. Arrow's count honours OMP_NUM_THREADS."""
    return _worker.cores or int(pa.cpu_count())


def check_stopped() -> None:
    """Long work calls this often, so that Ctrl-C or another piece's failure ends it."""
    if _worker.stop.is_set():
        raise CancelledError


def spread(
    work: Callable[[T], R],
    pieces: Iterable[T],
    at_once: int,
    single_threaded: Callable[[], AbstractContextManager[object]],
) -> list[R]:
    """Each piece's result, in order. No work goes on after this returns or raises."""
    pieces = list(pieces)
    at_once = min(at_once, len(pieces))

    def start(share: int, stop: Event) -> None:
        _worker.cores, _worker.stop = share, stop

    def run(piece: T) -> R:
        with single_threaded():
            return work(piece)

    # Libraries keep part of their thread count per process, so the caller must restore it last.
    with single_threaded():
        if at_once <= 1:
            return [work(piece) for piece in pieces]
        stop = Event()
        pool = ThreadPoolExecutor(at_once, initializer=start, initargs=(max(1, cores() // at_once), stop))
        try:
            futures = [pool.submit(run, piece) for piece in pieces]
            for future in as_completed(futures):
                future.result()
            return [future.result() for future in futures]
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)
