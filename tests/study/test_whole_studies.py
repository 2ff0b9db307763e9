"""The two studies that the README shows, as they are shipped."""

import json

import pytest

from pipelines.files import read_table
from tests.conftest import ROOT
from tests.studies import pave


def test_the_real_mimic3_demo_runs_from_files_to_patterns(open_data, tmp_path):
    settings = (ROOT / "examples" / "mimic3-demo.toml").read_text()
    (tmp_path / "pave.toml").write_text(settings.replace("../mimic3-demo", str(open_data / "mimic3-demo")))
    result = pave("run", tmp_path)
    assert result.code == 0, result.err
    assert "SYNTHETIC" not in result.out
    patterns = read_table(tmp_path / "cohorts/mortality-4h/models/pave/patterns.parquet")
    assert patterns["rate"].sum() == pytest.approx(1, abs=1e-3)
    assert "sepsis2-4h" in (tmp_path / "report.html").read_text()


@pytest.mark.slow
def test_the_demo_beats_chance(tmp_path):
    result = pave("demo", tmp_path)
    assert result.code == 0, result.err
    for cohort in (tmp_path / "cohorts").iterdir():
        assert json.loads((cohort / "models/pave/metrics.json").read_text())["auroc"] > 0.7
    assert "Synthetic data" in (tmp_path / "report.html").read_text()
