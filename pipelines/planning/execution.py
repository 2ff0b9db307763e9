"""Build one step in a staging folder, check it, and publish it by rename."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from importlib import import_module
from pathlib import Path

from filelock import FileLock, Timeout

from pave_model.errors import ModelError
from pipelines.errors import PaveError, RefusedError
from pipelines.planning.digests import digest
from pipelines.planning.graph import ASSETS
from pipelines.planning.planner import Planner
from pipelines.planning.stamps import Stamp, read_stamp, step_path, write_stamp
from pipelines.planning.step import Built, Step, Work
from pipelines.progress import console
from pipelines.study import Study, protect


class ChecksFailedError(PaveError):
    def __init__(self, built: Built) -> None:
        problems = [f"Check {name} failed: {problem}." for name, problem in built.checks.items() if problem]
        super().__init__(" ".join([*problems, "Nothing was published."]))
        self.built = built


@contextmanager
def exclusively(path: Path, what: str) -> Iterator[None]:
    """Hold an OS file lock, which dies with its process: a killed run never blocks the next."""
    lock = FileLock(path)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        console.print(f"Waiting for another run, which is using {what}")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def execute(planner: Planner, step: Step) -> Built:
    """Bring one step up to date. All that it needs must be fresh."""
    study = planner.study
    planner.fingerprint(step)  # Refuses a malformed partition key before it becomes a path.
    protect(study.folder)
    with exclusively(step_path(study, "locks", step), str(step)):
        stamp = read_stamp(study, step)
        if stamp and planner.state(step).kind == "fresh":
            return Built(**stamp.built)
        try:
            return _build(planner, step)
        except (ModelError, OSError) as error:
            raise PaveError(str(error)) from error


def _build(planner: Planner, step: Step) -> Built:
    study, recipe, parts = planner.study, planner.recipe(step), planner.parts(step)
    fingerprint = digest(parts)
    staging = _staging_folder(study, step, fingerprint)
    collected, left_out = planner.collect(step)
    try:
        work = Work(study, staging, collected, left_out)
        built: Built = import_module(ASSETS[step.asset].module).build(work, *step.partition)
        if any(built.checks.values()):
            raise ChecksFailedError(built)
        if planner.files(step) != parts["files"] or any(
            planner.state(need).kind != "fresh" for need in (*recipe.needs, *collected)
        ):
            raise PaveError("Its inputs changed while it was being built. Run again.")
    except PaveError as error:
        shutil.rmtree(staging.parent)
        if isinstance(error, RefusedError):
            write_stamp(study, step, Stamp(fingerprint, parts, refusal=str(error)), "refusals")
        raise
    outputs = _publish(study, step, staging, recipe.folder)
    write_stamp(study, step, Stamp(fingerprint, parts, outputs, asdict(built)))
    return built


def _staging_folder(study: Study, step: Step, fingerprint: str) -> Path:
    """An empty folder, but for the training rounds that an interrupted run of the same step finished."""
    staging = step_path(study, "staging", step) / fingerprint
    staging.mkdir(parents=True, exist_ok=True)
    for leftover in [*staging.parent.iterdir(), *staging.iterdir()]:
        if leftover not in (staging, staging / "rounds"):
            shutil.rmtree(leftover) if leftover.is_dir() else leftover.unlink()
    return staging


def _publish(study: Study, step: Step, staging: Path, folder: Path) -> dict[str, int]:
    outputs = {}
    for path in sorted(staging.rglob("*")):
        path.chmod(0o700 if path.is_dir() else 0o600)
        if path.is_file():
            with path.open("rb") as file:
                os.fsync(file.fileno())
            published = folder / path.relative_to(staging)
            outputs[published.relative_to(study.folder).as_posix()] = path.stat().st_size
    # From here until the new stamp is written, neither the old nor the new outputs count as fresh.
    previous = read_stamp(study, step)
    earlier_outputs = previous.outputs if previous else {}
    write_stamp(study, step, Stamp("", {}, earlier_outputs))
    folder.mkdir(parents=True, exist_ok=True)
    for entry in list(staging.iterdir()):
        if (folder / entry.name).is_dir():
            (folder / entry.name).rename(staging.parent / entry.name)
        entry.replace(folder / entry.name)
    for name in earlier_outputs.keys() - outputs.keys():
        (study.folder / name).unlink(missing_ok=True)
    shutil.rmtree(staging.parent)
    return outputs
