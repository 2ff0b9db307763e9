"""Signals that ask a command to end do what Ctrl-C does, so that it removes its passing files first."""

import signal
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import current_thread, main_thread

# Windows has only the first two. Cluster schedulers send the last three before a time limit.
_NAMES = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2", "SIGXCPU")
ENDING = [getattr(signal, name) for name in _NAMES if hasattr(signal, name)]
_received: list[int] = []


@contextmanager
def ending_tidily() -> Iterator[None]:
    """Exit as a shell expects of the signal, whatever error a library makes of the interruption."""

    def interrupt(number: int, _: object) -> None:
        _received.append(number)
        if not isinstance(sys.exception(), KeyboardInterrupt):  # A second one would cut the tidying short.
            raise KeyboardInterrupt

    # One that is ignored, as under nohup, stays so.
    usual = (signal.SIG_DFL, signal.default_int_handler) if current_thread() is main_thread() else ()
    before = {
        number: signal.signal(number, interrupt) for number in ENDING if signal.getsignal(number) in usual
    }
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
        if _received:
            first, _received[:] = _received[0], []
            sys.exit(128 + first)


@contextmanager
def passing_signals_on() -> Iterator[None]:
    """For a Dagster run, which takes SIGINT and SIGTERM over, and can lose one or report it as a failed step.

    Python writes each signal's number to the wake-up socket, whoever handles it.
    """
    if current_thread() is not main_thread():
        yield
        return
    if _received:  # Python drops an exception that is raised while an object is being freed.
        raise KeyboardInterrupt
    reader, writer = socket.socketpair()
    with reader, writer:
        for end in (reader, writer):
            end.setblocking(False)
        handler, wake_up = signal.getsignal(signal.SIGTERM), signal.set_wakeup_fd(writer.fileno())
        try:
            yield
        finally:
            signal.signal(signal.SIGTERM, handler)
            signal.set_wakeup_fd(wake_up)
            with suppress(BlockingIOError):
                for number in (number for number in reader.recv(1024) if number in ENDING):
                    signal.raise_signal(number)
                    raise KeyboardInterrupt
