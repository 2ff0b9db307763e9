"""Measure each path beside its baseline, and print one Markdown table: `python -m benchmarks [GROUP...]`."""

import argparse
import os
import platform
import tempfile
from importlib import import_module
from pathlib import Path

from benchmarks.measure import ROOT, Options, Row, Unmeasured, Usage

# Each names a function that takes the Options and yields Rows.
GROUPS = {
    "warehouse": "benchmarks.pipeline:warehouse_rows",
    "full-size": "benchmarks.pipeline:full_size_rows",
    "start-up": "benchmarks.pipeline:start_up_rows",
    "physionet": "benchmarks.pipeline:physionet_rows",
    "model": "benchmarks.model:rows",
    "explanations": "benchmarks.explanations:rows",
    "bootstrap": "benchmarks.bootstrap:rows",
    "gpu": "benchmarks.model:gpu_rows",
    "others": "benchmarks.others:rows",
}
HEADINGS = ["Path", "Time", "Peak memory", "Baseline", "Its time", "Its memory", "Times faster", "Target"]


def hardware() -> str:
    processor = platform.processor() or platform.machine()
    if (described := Path("/proc/cpuinfo")).exists():
        lines = described.read_text().splitlines()
        processor = next((line.partition(": ")[2] for line in lines if "model name" in line), processor)
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return (
        f"{processor}, {os.cpu_count()} cores, {memory / 1e9:.0f} GB, {platform.system()}, "
        f"Python {platform.python_version()}. Load average at the start: {os.getloadavg()[0]:.1f}."
    )


def _figure(number: float) -> str:
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"


def _duration(seconds: float) -> str:
    return f"{_figure(seconds)} s" if seconds >= 0.1 else f"{_figure(seconds * 1e3)} ms"


def _usage_cells(usage: Usage | None, cpu: bool) -> list[str]:
    if usage is None:
        return ["", ""]
    busy = f" (CPU {_duration(usage.cpu_seconds)})" if cpu and usage.cpu_seconds else ""
    return [_duration(usage.seconds) + busy, f"{usage.peak_bytes / 1e9:.2f} GB" if usage.peak_bytes else ""]


def cells(row: Row, cpu: bool) -> list[str]:
    ours, theirs = _usage_cells(row.ours, cpu), _usage_cells(row.baseline, cpu)
    return [row.path, *ours, row.baseline_name, *theirs, _figure(row.ratio) if row.ratio else "", row.target]


def _print_line(texts: list[str]) -> None:
    print("|", " | ".join(texts), "|", flush=True)


def main() -> None:
    data = os.environ.get("PAVE_TEST_DATA", ROOT.parent / "shared" / "data")
    scratch = Path(tempfile.gettempdir(), "pave-benchmarks")
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"{', '.join(GROUPS)}; all by default")
    parser.add_argument("--data", type=Path, default=data, help="the open data sets (PAVE_TEST_DATA)")
    parser.add_argument("--scratch", type=Path, default=scratch, help="keeps generated inputs between runs")
    parser.add_argument("--quick", action="store_true", help="tiny inputs, to see that everything runs")
    parser.add_argument("--cpu", action="store_true", help="also show CPU time, for a busy machine")
    given = parser.parse_args()
    if unknown := [group for group in given.groups if group not in GROUPS]:
        parser.error(f"unknown group {unknown[0]!r}: choose from {', '.join(GROUPS)}")
    options = Options(given.data.resolve(), given.scratch.resolve(), given.quick)

    print(hardware(), end="\n\n")
    _print_line(HEADINGS)
    _print_line(["---"] * len(HEADINGS))
    for group in given.groups or GROUPS:
        module, _, function = GROUPS[group].partition(":")
        try:
            for row in getattr(import_module(module), function)(options):
                _print_line(cells(row, given.cpu))
        except Unmeasured as reason:
            _print_line([group, f"Unmeasured: {reason}", *[""] * (len(HEADINGS) - 2)])


if __name__ == "__main__":
    main()
