"""Start and stop the Dagster webserver and daemon of a study."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import IO

import dagster as dg

from pipelines.errors import PaveError
from pipelines.orchestration.instance import open_instance
from pipelines.orchestration.partitions import add_partitions
from pipelines.orchestration.refresh import define_schedules
from pipelines.orchestration.runs import close_abandoned_runs
from pipelines.planning.graph import wanted_steps
from pipelines.planning.locks import exclusively, is_held
from pipelines.progress import console
from pipelines.study import Study

HOST = "127.0.0.1"
_SECONDS_TO_STOP = 15


def serve_ui(study: Study, port: int) -> None:
    """Serve until Ctrl-C, which also stops the runs that were started from the UI."""
    define_schedules(study)  # A bad cron expression is better told here than in the browser.
    lock = study.bookkeeping / "ui.lock"
    with open_instance(study) as instance:
        if is_held(lock):
            raise PaveError(f"pave ui is already running for {study.folder}.")
        _refuse_a_taken_port(port)
        close_abandoned_runs(study, instance)
        add_partitions(study, instance, wanted_steps(study))
        for name in {"SIGINT", "SIGTERM", "SIGHUP"} & set(dir(signal)):
            signal.signal(getattr(signal, name), signal.default_int_handler)
        with exclusively(lock, "the UI"), suppress(KeyboardInterrupt):
            _serve(study, instance, port)
        close_abandoned_runs(study, instance)
    console.print("Stopped.")


def _serve(study: Study, instance: dg.DagsterInstance, port: int) -> None:
    workspace, log_path = study.dagster_home / "workspace.yaml", study.dagster_home / "ui.log"
    location = {"module_name": "pipelines.definitions", "location_name": "pave"}
    workspace.write_text(json.dumps({"load_from": [{"python_module": location}]}))
    shared = ["--workspace", str(workspace), "--instance-ref", dg.serialize_value(instance.get_ref())]
    commands = [
        ["dagster_webserver", "--host", HOST, "--port", str(port)],
        ["dagster._daemon", "run", "--log-level", "warning"],
    ]
    with log_path.open("w") as log, ExitStack() as stack:
        services = [stack.enter_context(_service([*command, *shared], study, log)) for command in commands]
        stack.callback(_interrupt, services)
        is_up = False
        while all(service.poll() is None for service in services):
            if not is_up and (is_up := _is_listening(port)):
                console.print(f"The UI is at {_lineage(port)} (Ctrl-C stops it; log: {log_path})")
            time.sleep(0.2)
    last_line = log_path.read_text(errors="replace").strip().rpartition("\n")[2]
    raise PaveError(f"Dagster stopped: {last_line} (see {log_path})")


def _lineage(port: int) -> str:
    return f"http://{HOST}:{port}/asset-groups"


@contextmanager
def _service(module: list[str], study: Study, log: IO[str]) -> Iterator[subprocess.Popen[bytes]]:
    """A process in a group of its own, so that its code servers and runs end with it."""
    environment = os.environ | {"PAVE_STUDY": str(study.folder), "DAGSTER_DISABLE_TELEMETRY": "1"}
    process = subprocess.Popen(
        [sys.executable, "-m", *module],
        cwd=study.dagster_home,
        env=environment | {"DAGSTER_HOME": str(study.dagster_home)},
        stdin=subprocess.DEVNULL,
        stdout=log,
        stderr=log,
        start_new_session=True,
    )
    try:
        yield process
    finally:
        try:
            with suppress(subprocess.TimeoutExpired):
                process.wait(_SECONDS_TO_STOP)
        finally:
            _signal_group(process, "SIGKILL")
            process.wait()


def _interrupt(services: list[subprocess.Popen[bytes]]) -> None:
    for service in services:
        _signal_group(service, "SIGINT")


def _signal_group(process: subprocess.Popen[bytes], name: str) -> None:
    # macOS refuses a group whose processes have all ended, and Windows has no groups to signal.
    with suppress(ProcessLookupError, PermissionError):
        if sys.platform == "win32":
            process.terminate()
        else:
            os.killpg(process.pid, getattr(signal, name))


def _refuse_a_taken_port(port: int) -> None:
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise PaveError(
            f"Cannot listen on {HOST}:{port}: {cause}. Choose another port with --port."
        ) from error


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0
