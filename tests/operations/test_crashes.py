import os
import resource
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress

import dagster as dg
import pytest

from pipelines.orchestration.instance import open_instance
from pipelines.study import Study
from tests.operations.processes import PATIENCE, PAVE, started
from tests.operations.results import assert_same_tables, not_fresh, recompress, states
from tests.studies import outputs, pave
from tests.ward import Ward

pytestmark = pytest.mark.slow


def run(command, **options):
    return subprocess.run(
        list(map(str, command)), capture_output=True, text=True, timeout=PATIENCE, **options
    )


def signalled(name, event, pattern, study):
    return run([sys.executable, "-m", "tests.operations.faults", name, event, pattern, "run", study])


def run_statuses(study):
    with open_instance(Study.open(study)) as instance:
        return [each.status for each in instance.get_runs()]


def test_a_kill_at_each_stage_loses_nothing(study, built_study):
    recompress(study)
    files = set(outputs(study))
    kills = [
        ("warehouse", "shutil.rmtree", r"staging/warehouse/.*\.spill"),
        ("warehouse", "os.rename", r"staging/warehouse/.*duckdb ->"),
        ("labels mortality", "os.rename", r"staging/labels\+mortality/.*/mortality.parquet ->"),
        ("matched_sets mortality", "open", r"staging/matched_sets\+mortality/.*parquet -> r"),
        ("event_streams mortality-4h", "os.rename", r"staging/event_streams\+mort.*samples.parquet ->"),
        ("trained_model mortality-4h pave", "os.rename", r"mortality.* -> .*/rounds/2$"),
        ("pattern_contributions mortality-4h pave", "os.rename", r"-> .*/stamps/pattern_contributions\+mort"),
        ("report", "os.rename", r"staging/report/.*report.html ->"),
    ]
    finished_rounds = set()
    for step, event, pattern in kills:
        result = signalled("SIGKILL", event, pattern, study)
        assert result.returncode == -signal.SIGKILL, (step, result.stderr)
        assert states(study)[step].kind == "stale"
        assert set(outputs(study)) == files
        assert_same_tables(study, built_study)
        finished_rounds |= {
            p.stat().st_mtime_ns for p in study.glob(".pave/staging/*/*/rounds/[01]/round.json")
        }
    assert pave("run", study).code == 0
    assert not not_fresh(study)
    assert_same_tables(study, built_study)
    published = {p.stat().st_mtime_ns for p in study.glob("cohorts/*/models/pave/rounds/*/round.json")}
    assert len(finished_rounds & published) == 2
    assert not list(study.glob(".pave/staging/*"))
    statuses = run_statuses(study)
    assert statuses.count(dg.DagsterRunStatus.FAILURE) == len(kills)
    assert set(statuses) == {dg.DagsterRunStatus.FAILURE, dg.DagsterRunStatus.SUCCESS}


def test_ctrl_c_stops_the_whole_run(study):
    shutil.rmtree(study / "labels")
    result = signalled("SIGINT", "os.mkdir", r"staging/labels\+mortality", study)
    assert result.returncode == 130, result.stderr
    assert "Traceback" not in result.stderr
    assert "labels sepsis2" in not_fresh(study)
    assert dg.DagsterRunStatus.STARTED not in run_statuses(study)


def test_a_full_disk_is_named_and_loses_nothing(study, built_study):
    recompress(study)
    before = outputs(study)
    warehouse = (study / "warehouse.duckdb").stat().st_size
    for limit in (0, 20_000, warehouse // 2):
        result = run(
            [*PAVE, "run", study],
            preexec_fn=lambda limit=limit: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
            env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
        )
        assert result.returncode == 1
        assert "Free some disk space" in result.stderr, result.stderr
        assert "Traceback" not in result.stderr, result.stderr
        assert outputs(study) == before
        assert not [path for path in study.glob(".pave/staging/**/*") if path.is_file()]
    assert pave("run", study, "--until", "streams").code == 0
    assert_same_tables(study, built_study)


def test_of_two_runs_at_once_one_builds_and_one_waits(study, built_study, tmp_path):
    shutil.rmtree(study / "labels")
    logs = [tmp_path / "first", tmp_path / "second"]
    with started([*PAVE, "run", study], logs[0]) as first, started([*PAVE, "run", study], logs[1]) as second:
        assert (first.wait(PATIENCE), second.wait(PATIENCE)) == (0, 0)
    builder, waiter = sorted(log.read_text() for log in logs)
    assert builder.count("Built labels") == 2
    assert waiter.startswith("Waiting for another run")
    assert "up to date" in waiter
    assert_same_tables(study, built_study)


@contextmanager
def notebook(study, read_only):
    """Yields a function that runs SQL in another process. The process is killed at the end."""
    script = (
        f"import duckdb, sys; connection = duckdb.connect(sys.argv[1], read_only={read_only})\n"
        "for line in sys.stdin: print(connection.execute(line).fetchall(), flush=True)"
    )
    command = [sys.executable, "-c", script, study / "warehouse.duckdb"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:

        def ask(sql):
            print(sql, file=process.stdin, flush=True)
            return process.stdout.readline()

        try:
            assert ask("SELECT 1") == "[(1,)]\n"
            yield ask
        finally:
            process.kill()


def test_a_notebook_that_only_reads_is_in_nobodys_way(study):
    recompress(study)
    with notebook(study, read_only=True) as ask:
        before = ask("SELECT count(*) FROM stays")
        result = pave("run", study, "--until", "labels")
        assert (result.code, "Built warehouse" in result.err) == (0, True)
        assert ask("SELECT count(*) FROM stays") == before


def test_a_notebook_that_writes_is_named_and_its_log_is_never_replayed(study, built_study):
    shutil.rmtree(study / "labels")
    before = outputs(study)["warehouse.duckdb"]
    with notebook(study, read_only=False) as ask:
        assert "open for writing in another program" in pave("run", study, "--until", "labels").err
        ask("DELETE FROM stays WHERE age > 60")
        result = pave("run", study, "--until", "labels")
        assert result.code == 1
        assert "open for writing in another program" in result.err
        assert outputs(study)["warehouse.duckdb"] == before
    assert (study / "warehouse.duckdb.wal").exists()
    assert pave("run", study, "--until", "labels").code == 0
    assert not (study / "warehouse.duckdb.wal").exists()
    assert_same_tables(study, built_study)


@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP", "SIGKILL"])
def test_a_signal_leaves_no_patient_data_behind(study, tmp_path, name):
    def hidden():
        return [
            *outside.glob(".*"),
            *study.glob(".s*"),
            *(p for p in study.glob(".pave/staging/**/*") if p.is_file()),
        ]

    outside, model = tmp_path / "outside", ("--cohort", "mortality-4h", "--model", "pave")
    commands = {
        r"meds/metadata": ("export", study, *model[:2], "--output", outside / "meds"),
        r"scoring-.*/\.spill": (
            "predict",
            study,
            *model,
            "--data",
            study / "data",
            "--output",
            outside / "s.csv",
        ),
        r"staging/event_streams.*/\.cohort\.json": (
            "run",
            study,
            "--cohort",
            "mortality-5h",
            "--until",
            "streams",
        ),
    }
    for pattern, command in commands.items():
        result = run([sys.executable, "-m", "tests.operations.faults", name, "open", pattern, *command])
        number = signal.Signals[name]
        assert result.returncode == (-number if name == "SIGKILL" else 128 + number), result.stderr
        assert "Traceback" not in result.stderr
        # Nothing can tidy up after SIGKILL but the next command.
        assert bool(hidden()) == (name == "SIGKILL")
        assert pave(*command).code == 0
        assert not hidden()


def test_a_study_ends_without_its_charts_where_memory_cannot_be_reserved(tmp_path):
    limit = 12 << 30
    result = run(
        [*PAVE, "run", Ward().study(tmp_path)],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (limit, limit)),
    )
    assert (result.returncode, result.stderr.count("Charts could not be drawn")) == (0, 1), result.stderr
    assert "This chart could not be drawn" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_run_even_where_a_library_swallows_it(study, monkeypatch, number):
    from pipelines.steps import labels

    def build(*work, original=labels.build):
        with suppress(BaseException):
            signal.raise_signal(number)
        return original(*work)

    shutil.rmtree(study / "labels")
    monkeypatch.setattr(labels, "build", build)
    assert pave("run", study).code == 128 + number
    assert "labels sepsis2" in not_fresh(study)
