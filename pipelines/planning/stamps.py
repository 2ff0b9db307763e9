"""The record that each step leaves in the study: what it was built from, and what it wrote."""

import glob
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any
from uuid import uuid4

from pipelines.planning.step import Step
from pipelines.study import Study

FORMAT = 1


@dataclass(frozen=True)
class Stamp:
    fingerprint: str
    parts: dict[str, dict[str, Any]]
    outputs: dict[str, int] = field(default_factory=dict)
    """The size of each file, by its path in the study."""
    built: dict[str, Any] = field(default_factory=dict)
    refusal: str | None = None
    contents: dict[str, tuple[int, str]] = field(default_factory=dict)
    """The modification time and digest of each file."""


def step_path(study: Study, kind: str, step: Step) -> Path:
    """Where the study keeps one kind of bookkeeping for a step."""
    return study.bookkeeping / kind / "+".join((step.asset, *step.partition))


def write_ahead_log(output: Path) -> Path:
    """Where DuckDB keeps the changes that are not yet in a database's own file."""
    return output.with_name(f"{output.name}.wal")


def read_stamp(study: Study, step: Step, kind: str = "stamps") -> Stamp | None:
    try:
        record = json.loads(step_path(study, kind, step).read_bytes())
    except (FileNotFoundError, ValueError):
        return None
    return Stamp(**record["stamp"]) if record.get("format") == FORMAT else None


def write_stamp(study: Study, step: Step, stamp: Stamp, kind: str = "stamps") -> None:
    write_json(step_path(study, kind, step), {"format": FORMAT, "stamp": asdict(stamp)})


def stamped_steps(study: Study) -> list[Step]:
    folder = study.bookkeeping / "stamps"
    names = sorted(name.split("+") for name in glob.glob("*", root_dir=folder))
    return [Step(asset, tuple(partition)) for asset, *partition in names]


def write_json(path: Path, value: Any) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid4().hex}")
    try:
        partial.write_text(json.dumps(value))
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
