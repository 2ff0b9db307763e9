"""The lock is real; the card is a stand-in, so that this runs without one."""

import shutil
import subprocess
import sys
import tempfile

import pytest

from pave_model import ModelError
from pipelines.planning import locks
from pipelines.steps import labels, trained_model
from tests.studies import pave


def test_only_steps_that_use_the_gpu_hold_it(study, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(locks, "gpu_behind", lambda device: "card")
    lock, held = tmp_path / "pave-gpu-card.lock", {}
    for module in (labels, trained_model):

        def build(*arguments, module=module, original=module.build):
            held[module] = locks.is_held(lock)
            return original(*arguments)

        monkeypatch.setattr(module, "build", build)
    (study / "labels/mortality.parquet").unlink()
    shutil.rmtree(study / "cohorts/mortality-4h/models/pave/rounds")
    assert pave("run", study).code == 0
    assert held == {labels: False, trained_model: True}
    assert not locks.is_held(lock)


def test_a_killed_holder_frees_the_lock(tmp_path):
    script = (
        "import sys; from pipelines.planning.locks import exclusively\n"
        "with exclusively(sys.argv[1], 'the GPU'): print('mine', flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    command = [sys.executable, "-c", script, tmp_path / "lock"]
    with subprocess.Popen(command, **pipes) as first:
        assert first.stdout.readline() == "mine\n"
        with subprocess.Popen(command, **pipes) as second:
            assert "Waiting for another run, which is using the GPU" in second.stdout.readline()
            first.kill()
            assert second.stdout.readline() == "mine\n"


def test_the_cpu_needs_no_turn():
    assert locks.gpu_behind("cpu") is None
    with pytest.raises(ModelError, match="no device cuda:99"):
        locks.gpu_behind("cuda:99")
