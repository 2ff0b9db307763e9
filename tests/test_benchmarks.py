import sys

import pytest

from benchmarks.__main__ import GROUPS, HEADINGS, cells, main
from benchmarks.measure import Row, Usage, run_command


def test_a_row_gives_the_ratio_of_its_times():
    row = Row("Reading", Usage(0.05, peak_bytes=1_500_000_000), "Slowly", Usage(12).scaled(10), "5")
    assert cells(row, cpu=False) == ["Reading", "50 ms", "1.50 GB", "Slowly", "120 s", "", "2,400", "5"]


def test_scaling_a_timing_leaves_its_memory():
    assert Usage(2, 3, peak_bytes=100).scaled(10) == Usage(20, 30, peak_bytes=100)


def test_peak_memory_is_the_commands_own():
    small, large = (run_command(sys.executable, "-c", f"b'x' * {size}") for size in (1, 100_000_000))
    assert small.peak_bytes < 50e6 < 100e6 < large.peak_bytes


def test_a_failed_command_is_not_a_timing():
    with pytest.raises(RuntimeError, match="no good"):
        run_command(sys.executable, "-c", "raise SystemExit('no ' + 'good')")


@pytest.mark.slow
def test_the_groups_run(open_data, tmp_path, monkeypatch, capsys):
    groups = [group for group in GROUPS if group != "gpu"]
    options = ["--quick", "--data", str(open_data), "--scratch", str(tmp_path)]
    monkeypatch.setattr(sys, "argv", ["benchmarks", *groups, *options])
    main()
    table = [line.strip("|").split("|") for line in capsys.readouterr().out.splitlines()[4:]]
    assert len(table) > 20
    assert all(len(row) == len(HEADINGS) and row[1].endswith("s ") for row in table)


def test_both_sides_of_the_gpu_row_need_only_the_model_library():
    """Here they train on the CPU."""
    script = """
import sys
from benchmarks.model import Training, _all_rounds, _literal_round, random_cohort
for train in _all_rounds, _literal_round:
    train(random_cohort(80, 8, 3, False), Training(epochs=1, width=8, device="cpu"))
print(*{"pipelines", "dagster", "duckdb", "polars", "lightgbm", "shap"} & set(sys.modules))
"""
    assert run_command(sys.executable, "-c", script).result == "\n"
