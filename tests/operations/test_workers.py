import logging.config
import os
import shutil
import signal
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path

import dagster as dg
import pytest

from pipelines.orchestration.instance import open_instance
from pipelines.orchestration.on_workers import configure_logging_once
from pipelines.planning.locks import exclusively, is_held
from pipelines.study import Study
from tests.operations.processes import PATIENCE, PAVE, free_port, kill_tree, started, until
from tests.operations.results import add_settings, assert_same_tables, not_fresh
from tests.studies import pave

pytestmark = pytest.mark.slow

PASSWORD = "p@ss/word"


def postgres_program(name):
    return shutil.which(name) or max(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    """The [workers] table for a Redis and a Postgres of our own."""
    logs, redis, postgres = tmp_path_factory.mktemp("servers"), free_port(), free_port()
    # Postgres refuses to run as root.
    owner = {"user": "nobody", "cwd": "/"} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory() as data:
        if owner:
            shutil.chown(data, "nobody")
        initdb = [
            postgres_program("initdb"),
            "-D",
            data,
            "-U",
            "pave",
            "-A",
            "trust",
            "-E",
            "UTF8",
            "--no-sync",
        ]
        subprocess.run(initdb, check=True, capture_output=True, **owner)
        database = [
            postgres_program("postgres"),
            "-D",
            data,
            "-h",
            "127.0.0.1",
            "-p",
            postgres,
            "-k",
            "",
            "-F",
        ]
        broker = [
            "redis-server",
            "--bind",
            "127.0.0.1",
            "--port",
            redis,
            "--save",
            "",
            "--requirepass",
            PASSWORD,
        ]
        with (
            started(database, logs / "postgres", **owner) as server,
            started(broker, logs / "redis", cwd=logs),
        ):
            for name in ("postgres", "redis"):
                until(lambda log=logs / name: "eady to accept connections" in log.read_text(), name)
            yield (
                f'[workers]\nredis = "redis://127.0.0.1:{redis}/0"\nlost_after_seconds = 10\n'
                f'postgres = "postgresql://pave@127.0.0.1:{postgres}/postgres"'
            )
            server.send_signal(signal.SIGINT)
            server.wait(PATIENCE)


@pytest.fixture
def shared(study, servers, monkeypatch):
    monkeypatch.setenv("PAVE_REDIS_PASSWORD", PASSWORD)
    add_settings(study, servers)
    return study


def steps_by_worker(study):
    taken = defaultdict(list)
    with open_instance(Study.open(study)) as instance:
        assert not instance.telemetry_enabled
        assert "Postgres" in type(instance.run_storage).__name__
        for run in instance.get_runs():
            assert run.is_finished
            for entry in instance.all_logs(run.run_id, dg.DagsterEventType.ENGINE_EVENT):
                if worker := entry.dagster_event.engine_event_data.metadata.get("Celery worker"):
                    taken[worker.value.partition("@")[0]].append((entry.step_key, run.is_success))
            assert PASSWORD[-4:] not in str(run)
    return taken


def test_two_workers_share_a_study_which_survives_the_loss_of_one(shared, built_study, tmp_path):
    shutil.rmtree(shared / "cohorts" / "mortality-4h")
    (shared / "cohorts/sepsis2-6h/models/pave/predictions.parquet").unlink()
    (shared / "report.html").unlink()
    with (
        started([*PAVE, "worker", shared], tmp_path / "cpu") as cpu,
        started([*PAVE, "worker", shared, "--gpu"], tmp_path / "gpu") as gpu,
    ):
        until(
            lambda: all("Taking steps" in (tmp_path / log).read_text() for log in ("cpu", "gpu")), "workers"
        )
        with started([*PAVE, "run", shared], tmp_path / "run") as run:
            lock = shared / ".pave/locks/trained_model+mortality-4h+pave"
            until(lambda: is_held(lock) or run.poll() is not None, "the second training")
            kill_tree(gpu)
            assert run.wait(PATIENCE * 2) == 0, (tmp_path / "run").read_text()
        cpu.send_signal(signal.SIGINT)
        cpu.wait(PATIENCE)
    assert "The worker that had trained_model mortality-4h pave was lost" in (tmp_path / "run").read_text()
    assert "Traceback" not in (tmp_path / "run").read_text()
    assert not not_fresh(shared)
    assert_same_tables(shared, built_study)
    taken = steps_by_worker(shared)
    assert set(taken[f"gpu-{gpu.pid}"]) == {("trained_model", True), ("trained_model", False)}
    assert {("event_streams", True), ("trained_model", True), ("report", True)} <= set(
        taken[f"cpu-{cpu.pid}"]
    )


def test_ctrl_c_leaves_no_run_open(shared, tmp_path):
    (shared / "labels/mortality.parquet").unlink()
    with (
        exclusively(shared / ".pave/locks/labels+mortality", "the step, so that it cannot finish"),
        started([*PAVE, "worker", shared], tmp_path / "worker"),
    ):
        until(lambda: "Taking steps" in (tmp_path / "worker").read_text(), "the worker")
        with started([*PAVE, "run", shared], tmp_path / "run") as run:
            until(lambda: "Waiting for another run" in (tmp_path / "worker").read_text(), "the step")
            run.send_signal(signal.SIGINT)
            assert run.wait(PATIENCE) == 130
    assert "Traceback" not in (tmp_path / "run").read_text()
    with open_instance(Study.open(shared)) as instance:
        assert instance.get_runs(limit=1)[0].is_failure


def test_a_run_without_workers_or_servers_says_so(shared, monkeypatch):
    (shared / "report.html").unlink()
    assert "No worker is running" in pave("run", shared).err
    monkeypatch.delenv("PAVE_REDIS_PASSWORD")
    assert "Cannot use Redis" in pave("run", shared).err
    settings = shared / "pave.toml"
    settings.write_text(settings.read_text().replace('/postgres"', '/absent"'))
    assert 'database "absent" does not exist' in pave("run", shared).err


def test_a_run_on_workers_leaves_the_logging_of_other_threads_alone(built_study, monkeypatch):
    with open_instance(Study.open(built_study)) as instance:
        configure_logging_once(instance)
        monkeypatch.setattr(logging.config, "dictConfig", lambda _: pytest.fail("logging was reset"))
        assert instance.get_handlers()
