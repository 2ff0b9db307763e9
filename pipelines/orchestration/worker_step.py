"""A worker runs each step in a new process, which has today's code and gives its memory back."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from celery import Celery, Task
from dagster_celery.tasks import create_task


def in_new_process(task: Task, **arguments: Any) -> Any:
    """Stands in for dagster-celery's task, and returns what that returns."""
    with tempfile.TemporaryDirectory() as folder:
        result = Path(folder) / "events.json"
        command = [sys.executable, "-P", "-m", __name__, task.request.hostname, str(result)]
        subprocess.run(command, input=json.dumps(arguments).encode(), check=True)
        return json.loads(result.read_bytes())


def main(hostname: str, result: str) -> None:
    task = create_task(Celery())
    task.push_request(hostname=hostname)
    Path(result).write_text(json.dumps(task.run(**json.load(sys.stdin))))


if __name__ == "__main__":
    main(*sys.argv[1:])
