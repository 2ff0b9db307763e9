import os

import dagster as dg
import pytest

from pipelines.errors import PaveError
from pipelines.orchestration import refresh
from pipelines.orchestration.launcher import run_lock
from pipelines.planning.locks import exclusively
from pipelines.study import Study
from tests.operations.results import add_settings, recompress
from tests.studies import edit_settings, pave


@pytest.fixture
def scheduled(study):
    add_settings(study, '[schedule]\ncron = "0 2 * * *"\nquiet_seconds = 0')
    return study


def test_a_tick_skips_until_something_is_stale(scheduled):
    assert refresh.decide(scheduled).skip_message == "Nothing is stale."
    recompress(scheduled)
    assert refresh.decide(scheduled).tags["pave/because"] == "warehouse: PATIENTS.csv.gz changed"


def test_a_tick_skips_while_another_run_builds(scheduled):
    recompress(scheduled)
    with exclusively(run_lock(Study.open(scheduled)), "the study"):
        assert "Another run" in refresh.decide(scheduled).skip_message


@pytest.mark.parametrize("name", ["CHARTEVENTS.csv.gz", ".CHARTEVENTS.csv.gz.Xa91bQ"])
def test_a_tick_leaves_a_source_alone_while_it_is_copied(scheduled, monkeypatch, name):
    edit_settings(scheduled, "quiet_seconds = 0", "quiet_seconds = 300")
    recompress(scheduled)
    settled = max(path.stat().st_ctime for path in scheduled.glob("data/*"))
    arriving = scheduled / "data" / name
    while not arriving.exists() or arriving.stat().st_ctime < settled + 0.02:
        arriving.write_bytes(b"the first part")
        os.utime(arriving, (1, 1))  # As cp -p and rsync -t do.
    monkeypatch.setattr(refresh.time, "time", lambda: settled + 300.01)
    assert f"being copied: {name}" in refresh.decide(scheduled).skip_message
    monkeypatch.setattr(refresh.time, "time", lambda: settled + 600)
    assert isinstance(refresh.decide(scheduled), dg.RunRequest)


def test_a_tick_leaves_large_touched_files_for_the_run_to_read(scheduled, monkeypatch):
    monkeypatch.setattr(refresh, "TICK_READ_LIMIT", 0)
    assert isinstance(refresh.decide(scheduled), dg.RunRequest)
    assert "up to date" in pave("run", scheduled).out
    assert refresh.decide(scheduled).skip_message == "Nothing is stale."


def test_a_missing_table_fails_the_tick(scheduled):
    (scheduled / "data" / "ICUSTAYS.csv.gz").unlink()
    with pytest.raises(PaveError, match="ICUSTAYS"):
        refresh.decide(scheduled)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ('[schedule]\ncron = "nightly"', "five fields"),
        ('[schedule]\ncron = "0 25 * * *"', "not a cron expression"),
        ('[schedule]\ncron = "@daily"\ntimezone = "Europe/Pariss"', "Did you mean 'Europe/Paris'"),
        ('[workers]\nredis = "127.0.0.1"\npostgres = "postgresql://127.0.0.1:1/p"', "redis://HOST"),
        (
            '[workers]\nredis = "redis://127.0.0.1:1"\npostgres = "postgresql://a:hush@127.0.0.1:1/p"',
            "PGPASSWORD",
        ),
    ],
)
def test_a_bad_table_is_named_before_anything_starts(study, table, message):
    add_settings(study, table)
    result = pave("ui", study)
    assert result.code == 1
    assert message in result.err
    assert "pave.toml" in result.err
    assert "hush" not in result.err
