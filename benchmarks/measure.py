"""What every benchmark shares: its options, its rows, and timing in a process of its own.

Only the standard library is used, so that the model's benchmarks run where Dagster is not installed.
"""

import os
import pickle
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

ROOT = Path(__file__).resolve().parent.parent

# A child's peak memory starts at its parent's, so a small process in between starts it and reports.
_LAUNCHER = """
import os, sys, time
start = time.perf_counter()
_, status, used = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
peak = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
with open(sys.argv[1], "w") as report:
    print(time.perf_counter() - start, used.ru_utime + used.ru_stime, peak, file=report)
sys.exit(status != 0)
"""


class Unmeasured(Exception):
    """Raised by a group that cannot run here, such as one that needs a GPU. It says why."""


@dataclass(frozen=True)
class Options:
    data: Path
    """The folder of open data sets."""
    scratch: Path
    quick: bool = False
    """Tiny inputs, which show only that the benchmark works."""

    def cached(self, name: str, write: Callable[[Path], object]) -> Path:
        """The scratch folder `name`, which `write` fills unless an earlier run did."""
        folder = self.scratch / name
        if not folder.exists():
            staged = self.emptied(f"{name}.partial")
            write(staged)
            staged.rename(folder)
        return folder

    def emptied(self, name: str) -> Path:
        folder = self.scratch / name
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        return folder


@dataclass(frozen=True)
class Usage:
    seconds: float
    cpu_seconds: float | None = None
    peak_bytes: int | None = None
    result: Any = None
    """What the function returned, or what the command printed."""

    def scaled(self, factor: float) -> "Usage":
        """The times multiplied, with the same memory and result."""
        cpu_seconds = self.cpu_seconds and self.cpu_seconds * factor
        return replace(self, seconds=self.seconds * factor, cpu_seconds=cpu_seconds)


@dataclass(frozen=True)
class Row:
    path: str
    ours: Usage
    baseline_name: str = ""
    baseline: Usage | None = None
    target: str = ""

    @property
    def ratio(self) -> float | None:
        """How many times faster than the baseline."""
        return self.baseline.seconds / self.ours.seconds if self.baseline else None


def run_command(*command: str | Path) -> Usage:
    """Time a command from start to exit. Its peak memory is that of its largest process."""
    paths = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    with TemporaryDirectory() as folder:
        report = Path(folder, "usage")
        done = subprocess.run(
            [sys.executable, "-S", "-c", _LAUNCHER, report, *command],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            env=os.environ | {"PYTHONPATH": paths},
        )
        if done.returncode:
            raise RuntimeError(f"{' '.join(map(str, command))} failed:\n{done.stdout}")
        seconds, cpu_seconds, peak = report.read_text().split()
    return Usage(float(seconds), float(cpu_seconds), int(peak), done.stdout)


def run_function(function: Callable[..., object], *arguments: object) -> Usage:
    """Time a module-level function in a new process. Importing its module counts towards memory only."""
    with TemporaryDirectory() as folder:
        exchange = Path(folder, "call")
        exchange.write_bytes(pickle.dumps((function, arguments)))
        process = run_command(sys.executable, "-c", f"from {__name__} import _serve; _serve()", exchange)
        return replace(pickle.loads(exchange.read_bytes()), peak_bytes=process.peak_bytes)


def run_self_timed(function: Callable[..., Usage], *arguments: object) -> Usage:
    """What a function timed of its own work, with the peak memory of the new process that it ran in."""
    process = run_function(function, *arguments)
    usage: Usage = process.result
    return replace(usage, peak_bytes=process.peak_bytes)


def run_here(function: Callable[..., object], *arguments: object) -> Usage:
    """Time a function in this process, where its peak memory cannot be told apart."""
    start, cpu_start = time.perf_counter(), time.process_time()
    result = function(*arguments)
    return Usage(time.perf_counter() - start, time.process_time() - cpu_start, result=result)


def median(usages: Sequence[Usage]) -> Usage:
    return sorted(usages, key=lambda usage: usage.seconds)[len(usages) // 2]


def median_of(repeats: int, measure: Callable[[], Usage]) -> Usage:
    return median([measure() for _ in range(repeats)])


def _serve() -> None:
    exchange = Path(sys.argv[1])
    function, arguments = pickle.loads(exchange.read_bytes())
    exchange.write_bytes(pickle.dumps(run_here(function, *arguments)))
