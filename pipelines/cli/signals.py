"""Signals that ask a command to end do what Ctrl-C does, so that it removes its passing files first."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from threading import current_thread, main_thread

# Windows has only the first. Cluster schedulers send the last three before a time limit.
ENDING = ("SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2", "SIGXCPU")


@contextmanager
def ending_tidily() -> Iterator[None]:
    received: list[int] = []

    def interrupt(number: int, _: object) -> None:
        received.append(number)
        if len(received) == 1:  # A second one would cut the tidying short.
            raise KeyboardInterrupt

    known = [
        getattr(signal, name)
        for name in ENDING
        if hasattr(signal, name) and current_thread() is main_thread()
    ]
    # One that is ignored, as under nohup, stays so.
    taken = [number for number in known if signal.getsignal(number) == signal.SIG_DFL]
    for number in taken:
        signal.signal(number, interrupt)
    try:
        yield
    finally:
        for number in taken:
            signal.signal(number, signal.SIG_DFL)
        if received:
            sys.exit(128 + received[0])
