"""Celery workers: starting one, and knowing which are there and what they hold."""

import os
import socket
import sys
import time
from collections import Counter
from typing import Any
from urllib.parse import quote

from celery import Celery
from celery.exceptions import WorkerLostError
from celery.signals import worker_ready
from dagster_celery.config import TASK_EXECUTE_PLAN_NAME
from dagster_celery.make_app import make_app
from kombu.exceptions import OperationalError
from redis import RedisError

from pipelines.errors import PaveError
from pipelines.orchestration.settings import Workers
from pipelines.orchestration.worker_step import in_new_process

QUEUES = ("cpu", "gpu")
REDIS_ERRORS = (OperationalError, RedisError)


def celery_config(workers: Workers) -> dict[str, Any]:
    address = workers.redis
    if password := os.environ.get("PAVE_REDIS_PASSWORD"):
        scheme, _, rest = address.partition("://")
        user, _, place = rest.rpartition("@")
        address = f"{scheme}://{user}:{quote(password, safe='')}@{place}"
    return {"broker": address, "backend": address}


def connect(workers: Workers) -> Celery:
    app = make_app(celery_config(workers))
    try:
        with app.connection_for_write() as connection:
            connection.ensure_connection(max_retries=0, timeout=10)
    except OperationalError as error:
        raise PaveError(f"Cannot use Redis at {workers.redis}: {error}") from error
    return app


def serve(workers: Workers, queue: str) -> None:
    """Take steps from `queue` until stopped."""
    app = connect(workers)
    app.task(bind=True, name=TASK_EXECUTE_PLAN_NAME, shared=False)(in_new_process)
    worker_ready.connect(
        lambda **_: print(f"Taking steps from the {queue} queue", file=sys.__stderr__), weak=False
    )
    app.conf.update(worker_prefetch_multiplier=1, worker_disable_prefetch=True, worker_proc_alive_timeout=60)
    app.worker_main(
        [
            "--quiet",
            "worker",
            f"--queues={queue}",
            f"--hostname={queue}-{os.getpid()}@{socket.gethostname()}",
            "--concurrency=1",
            "--without-mingle",
            "--without-gossip",
            "--loglevel=WARNING",
        ]
    )


class Fleet:
    """Celery waits for ever on a worker that was killed or cut off. This fails its task instead."""

    def __init__(self, workers: Workers) -> None:
        self._app = connect(workers)
        self._patience = workers.lost_after_seconds
        self._last_held: dict[str, float] = {}
        self._last_heard: dict[tuple[str, str], float] = {}

    def count(self) -> Counter[str]:
        """How many workers serve each queue."""
        for worker, queues in (self._app.control.inspect().active_queues() or {}).items():
            self._last_heard |= {(worker, queue["name"]): time.monotonic() for queue in queues}
        recently = time.monotonic() - self._patience
        return Counter(queue for (_, queue), heard in self._last_heard.items() if heard >= recently)

    def follow(self, headers: dict[str, Any], **_: Any) -> None:
        """Receives Celery's signal that a task was sent."""
        self._last_held[headers["id"]] = time.monotonic()

    def fail_lost_tasks(self) -> None:
        for task in list(self._last_held):
            if self._app.AsyncResult(task).ready():
                del self._last_held[task]
        tasks = list(self._last_held)
        if not tasks:
            return
        for held in (self._app.control.inspect().query_task(*tasks) or {}).values():
            # One that a worker has taken but never starts is lost too.
            self._last_held |= {
                task: time.monotonic() for task, (state, _) in held.items() if state == "active"
            }
        for task in tasks:
            if time.monotonic() - self._last_held[task] > self._patience:
                self._fail(task, "No worker holds the step any more.")

    def give_up(self) -> None:
        for task in list(self._last_held):
            self._fail(task, "The run was stopped.")

    def close(self) -> None:
        self._app.close()

    def _fail(self, task: str, cause: str) -> None:
        if not self._app.AsyncResult(task).ready():
            self._app.backend.mark_as_failure(task, WorkerLostError(cause))
            self._app.control.revoke(task)
        del self._last_held[task]
