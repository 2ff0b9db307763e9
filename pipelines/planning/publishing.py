"""Staging folders, and publishing them by rename."""

import os
import shutil
from dataclasses import replace
from pathlib import Path

from pipelines.planning.digests import file_digest
from pipelines.planning.stamps import Stamp, read_stamp, step_path, write_ahead_log, write_stamp
from pipelines.planning.step import Step
from pipelines.study import Study


def staging_folder(study: Study, step: Step, fingerprint: str) -> Path:
    """An empty folder, but for the training rounds that an interrupted run of the same step finished."""
    staging = step_path(study, "staging", step) / fingerprint
    staging.mkdir(parents=True, exist_ok=True)
    for leftover in [*staging.parent.iterdir(), *staging.iterdir()]:
        if leftover in (staging, staging / "rounds"):
            continue
        if leftover.is_dir():
            shutil.rmtree(leftover)
        else:
            leftover.unlink()
    return staging


def refuse_if_being_written(study: Study, step: Step) -> None:
    """A notebook that has a replaced database open for writing would lose its work, and corrupt the new one."""
    stamp = read_stamp(study, step)
    for name in stamp.outputs if stamp else ():
        if name.endswith(".duckdb"):
            from pipelines.database import refuse_if_open_for_writing

            refuse_if_open_for_writing(study.folder / name)


def publish(study: Study, step: Step, staging: Path, folder: Path, stamp: Stamp) -> None:
    """Move what is staged into `folder`, and record it in `stamp`."""
    outputs, contents = {}, {}
    for path in sorted(staging.rglob("*")):
        path.chmod(0o700 if path.is_dir() else 0o600)
        if path.is_file():
            with path.open("r+b") as file:  # Windows flushes only what is open for writing.
                os.fsync(file.fileno())
            name = (folder / path.relative_to(staging)).relative_to(study.folder).as_posix()
            outputs[name] = path.stat().st_size
            contents[name] = (path.stat().st_mtime_ns, file_digest(path))
    refuse_if_being_written(study, step)
    # From here until the new stamp is written, neither the old nor the new outputs count as fresh.
    previous = read_stamp(study, step)
    earlier_outputs = previous.outputs if previous else {}
    write_stamp(study, step, Stamp("", {}, earlier_outputs | outputs))
    folder.mkdir(parents=True, exist_ok=True)
    for entry in list(staging.iterdir()):
        target = folder / entry.name
        if target.is_dir():
            target.rename(staging.parent / entry.name)
        write_ahead_log(target).unlink(missing_ok=True)
        entry.replace(target)
    for name in earlier_outputs.keys() - outputs.keys():
        (study.folder / name).unlink(missing_ok=True)
    write_stamp(study, step, replace(stamp, outputs=outputs, contents=contents))
    shutil.rmtree(staging.parent)
