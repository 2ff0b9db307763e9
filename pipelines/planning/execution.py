"""Build one step in a staging folder, check it, and publish it."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import asdict
from importlib import import_module

from pave_model.errors import ModelError
from pipelines.errors import PaveError, RefusedError
from pipelines.planning.digests import digest
from pipelines.planning.graph import ASSETS
from pipelines.planning.locks import exclusively, gpu_turn
from pipelines.planning.planner import Planner
from pipelines.planning.publishing import publish, refuse_if_being_written, staging_folder
from pipelines.planning.stamps import Stamp, read_stamp, step_path, write_stamp
from pipelines.planning.step import Built, Step, Work
from pipelines.study import Study, protect

# DuckDB, Polars, safetensors and SQLite each wrap the error in a class of their own.
_NO_ROOM = re.compile(
    "No space left on device|File too large|Disk quota exceeded|disk is full|disk I/O error"
)


class ChecksFailedError(PaveError):
    def __init__(self, built: Built) -> None:
        problems = [f"Check {name} failed: {problem}." for name, problem in built.checks.items() if problem]
        super().__init__(" ".join([*problems, "Nothing was published."]))
        self.built = built


def no_room_message(study: Study, error: str) -> str | None:
    found = _NO_ROOM.search(error)
    return found and (
        f"Cannot write in {study.folder} ({found[0]}). Free some disk space and run again: "
        "what was finished is kept."
    )


@contextmanager
def naming_a_full_disk(study: Study) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if message := no_room_message(study, str(error)):
            raise PaveError(message) from error
        raise


def execute(planner: Planner, step: Step) -> Built:
    """Bring one step up to date. All that it needs must be fresh."""
    study = planner.study
    planner.fingerprint(step)  # Refuses a malformed partition key before it becomes a path.
    protect(study.folder)
    try:
        with naming_a_full_disk(study), exclusively(step_path(study, "locks", step), str(step)):
            stamp = read_stamp(study, step)
            if stamp and planner.state(step).kind == "fresh":
                return Built(**stamp.built)
            return _build(planner, step)
    except (ModelError, OSError) as error:
        raise PaveError(str(error)) from error


def _build(planner: Planner, step: Step) -> Built:
    study, recipe, parts = planner.study, planner.recipe(step), planner.parts(step)
    fingerprint = digest(parts)
    collected, left_out = planner.collect(step)
    refuse_if_being_written(study, step)
    for need in recipe.needs:
        if (state := planner.state(need)).kind != "fresh":
            raise PaveError(f"It needs {need}, which is {state.kind} here: {state.reason}.")
    staging = staging_folder(study, step, fingerprint)
    try:
        build = import_module(ASSETS[step.asset].module).build
        with gpu_turn(study.settings.training.device) if recipe.uses_gpu else nullcontext():
            built: Built = build(Work(study, staging, collected, left_out), *step.partition)
        if any(built.checks.values()):
            raise ChecksFailedError(built)
        if planner.files(step) != parts["files"] or any(
            planner.state(need).kind != "fresh" for need in (*recipe.needs, *collected)
        ):
            raise PaveError("Its inputs changed while it was being built. Run again.")
        earlier = read_stamp(study, step)
        replaced = [recipe.folder / entry.name for entry in staging.iterdir()]
        planner.source_files.refuse(
            [*replaced, *(study.folder / name for name in (earlier.outputs if earlier else ()))]
        )
    except PaveError as error:
        shutil.rmtree(staging.parent)
        if isinstance(error, RefusedError):
            write_stamp(study, step, Stamp(fingerprint, parts, refusal=str(error)), "refusals")
        raise
    except BaseException:
        # Half-written files would outlast a signal, or keep a full disk full. Finished rounds stay.
        staging_folder(study, step, fingerprint)
        raise
    publish(study, step, staging, recipe.folder, Stamp(fingerprint, parts, built=asdict(built)))
    return built
