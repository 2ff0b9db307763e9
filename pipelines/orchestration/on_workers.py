"""Run steps side by side on Celery workers, each as a Dagster run of its own."""

import time
from collections import Counter
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import closing, suppress
from typing import NamedTuple

import dagster as dg
from celery.signals import after_task_publish
from dagster_celery import celery_executor

from pipelines.errors import PaveError
from pipelines.orchestration.definitions import build_definitions, job_name
from pipelines.orchestration.outcome import Outcome
from pipelines.orchestration.partitions import partition_key
from pipelines.orchestration.runs import QUIET, failures_of
from pipelines.orchestration.workers import QUEUES, REDIS_ERRORS, Fleet, celery_config
from pipelines.planning.ordering import awaited
from pipelines.planning.planner import Planner
from pipelines.planning.step import Step
from pipelines.progress import console
from pipelines.study import Study

ATTEMPTS = 3
_MOST_RUNS = 256


class _Sent(NamedTuple):
    step: Step
    queue: str
    started: float


def worker_job(folder: str, name: str, queue: str) -> dg.JobDefinition:
    """Called by name, here and on the worker."""
    study = Study.open(folder)
    assert study.settings.workers
    executor = celery_executor.configured(celery_config(study.settings.workers))
    return build_definitions(study, None, executor, {"dagster-celery/queue": queue}).resolve_job_def(name)


def build_steps(
    planner: Planner, outcome: Outcome, instance: dg.DagsterInstance, tags: dict[str, str]
) -> None:
    assert planner.study.settings.workers
    configure_logging_once(instance)
    with closing(Fleet(planner.study.settings.workers)) as fleet, ThreadPoolExecutor(_MOST_RUNS) as pool:
        after_task_publish.connect(fleet.follow)
        dispatcher = _Dispatcher(planner, outcome, instance, tags, pool)
        try:
            dispatcher.run(fleet)
        except REDIS_ERRORS as error:
            raise PaveError(f"Redis stopped answering: {error} Run again when it is back.") from error
        finally:
            while wait(dispatcher.running, timeout=0.2).not_done:
                with suppress(*REDIS_ERRORS):  # Without Redis, the runs fail by themselves.
                    fleet.give_up()
            after_task_publish.disconnect(fleet.follow)


def configure_logging_once(instance: dg.DagsterInstance) -> None:
    """Dagster resets Python's logging for each run, which deadlocks with a run that logs in another thread."""
    handlers = instance.get_yaml_python_handlers()
    instance.get_yaml_python_handlers = lambda: handlers  # type: ignore[method-assign]


class _Dispatcher:
    def __init__(
        self,
        planner: Planner,
        outcome: Outcome,
        instance: dg.DagsterInstance,
        tags: dict[str, str],
        pool: ThreadPoolExecutor,
    ) -> None:
        self.planner, self.outcome = planner, outcome
        self.instance, self.tags, self.pool = instance, tags, pool
        self.waiting = list(outcome.steps)
        self.running: dict[Future[dict[Step, str] | None], _Sent] = {}
        self.attempts: Counter[Step] = Counter()

    def run(self, fleet: Fleet) -> None:
        """Each question to the fleet waits a second for answers, which paces the loop."""
        silences = 0
        while self.waiting or self.running:
            workers = fleet.count()
            silences = 0 if workers or self.running else silences + 1
            if silences > 5:
                raise PaveError(
                    "No worker is running. Start one with pave worker, or take [workers] out of pave.toml."
                )
            for future in [future for future in self.running if future.done()]:
                self._settle(self.running.pop(future), future.result())
            self._send_what_can_go(workers)
            fleet.fail_lost_tasks()

    def _send_what_can_go(self, workers: Counter[str]) -> None:
        for step in list(self.waiting):
            unsettled = [*self.waiting, *(sent.step for sent in self.running.values())]
            if awaited(self.planner.study, step, unsettled):
                continue
            if not (self.planner.state(step).is_pending and self.planner.is_ready(step)):
                self.waiting.remove(step)
                continue
            own, other = reversed(QUEUES) if self.planner.recipe(step).uses_gpu else QUEUES
            queue = own if workers[own] else other
            # Only as many as there are workers, so that a step that no worker holds is known to be lost.
            if sum(sent.queue == queue for sent in self.running.values()) < workers[queue]:
                self.waiting.remove(step)
                self.attempts[step] += 1
                self.running[self.pool.submit(self._execute, step, queue)] = _Sent(
                    step, queue, time.monotonic()
                )

    def _execute(self, step: Step, queue: str) -> dict[Step, str] | None:
        """The step's failure, if it failed, or None if its worker gave no answer."""
        study = self.planner.study
        job = dg.build_reconstructable_job(
            __name__,
            worker_job.__name__,
            reconstructable_kwargs={
                "folder": str(study.folder),
                "name": job_name(step.asset),
                "queue": queue,
            },
            reconstructor_working_directory=str(study.dagster_home),
        )
        key = partition_key(step)
        tags = self.tags | ({"dagster/partition": str(key)} if key else {})
        with dg.execute_job(
            job, self.instance, QUIET, tags, asset_selection=[dg.AssetKey(step.asset)]
        ) as result:
            failures = failures_of(study, result, step.partition)
            return failures if failures or result.success else None

    def _settle(self, sent: _Sent, failures: dict[Step, str] | None) -> None:
        step = sent.step
        if self.planner.state(step).kind == "fresh":
            self.outcome.add_built([step], time.monotonic() - sent.started)
        elif failures:
            self.outcome.failures |= failures
        elif failures is not None:
            self.outcome.failures[step] = (
                f"A worker built it, but from other code, settings or files: {self.planner.state(step).reason}."
            )
        elif self.attempts[step] < ATTEMPTS:
            console.print(f"The worker that had {step} was lost. Trying again")
            self.waiting.insert(0, step)
        else:
            self.outcome.failures[step] = (
                f"{ATTEMPTS} workers were lost while building it. Its runs in the UI say more."
            )
