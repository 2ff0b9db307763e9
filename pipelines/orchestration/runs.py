"""What became of Dagster runs, those of killed processes included."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import dagster as dg
from dagster._core.execution.execution_result import ExecutionResult

from pipelines.planning.execution import no_room_message
from pipelines.planning.locks import exclusively, is_held
from pipelines.planning.step import Step
from pipelines.study import Study

LAUNCHER_TAG = "pave/launcher"
QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}

_OPEN = [dg.DagsterRunStatus.STARTING, dg.DagsterRunStatus.STARTED, dg.DagsterRunStatus.CANCELING]
_SECONDS_TO_START = 300


@contextmanager
def alive(study: Study, name: str) -> Iterator[None]:
    """Show that the process behind a run, or behind all of a launcher's runs, still lives."""
    path = study.bookkeeping / "alive" / name
    with exclusively(path, name):
        yield
        path.unlink(missing_ok=True)


def close_abandoned_runs(study: Study, instance: dg.DagsterInstance) -> None:
    """Mark the runs of killed processes as failed. Dagster would show them as running for ever."""
    folder = study.bookkeeping / "alive"
    dead = [path for path in folder.glob("*") if not is_held(path)]
    for record in instance.get_run_records(dg.RunsFilter(statuses=_OPEN)):
        run = record.dagster_run
        sign = folder / run.tags.get(LAUNCHER_TAG, run.run_id)
        is_late = time.time() - record.update_timestamp.timestamp() > _SECONDS_TO_START
        if sign in dead or (is_late and not sign.exists()):
            instance.report_run_failed(
                run, "Its process was killed. The next run builds what it left undone."
            )
    for path in dead:
        path.unlink(missing_ok=True)


def failures_of(study: Study, result: ExecutionResult, partition: tuple[str, ...]) -> dict[Step, str]:
    """One line for each failed step of a run. Dagster turns Ctrl-C into a failure, which is turned back."""
    failures = {}
    for event in result.get_step_failure_events():
        failure = event.step_failure_data
        details = failure.error_display_string.strip()
        if failure.error and failure.error.cls_name in (
            "DagsterExecutionInterruptedError",
            "KeyboardInterrupt",
        ):
            raise KeyboardInterrupt
        if failure.user_failure_data:
            message = failure.user_failure_data.description or ""
        else:
            cause = failure.error.cause or failure.error if failure.error else None
            summary = cause.message.strip().splitlines()[0] if cause else "Unknown error"
            message = no_room_message(study, details) or f"{summary} (Dagster run {result.run_id})"
        failures[Step(str(event.step_key), partition)] = message
    return failures
