"""The record that each step leaves in the study: what it was built from, and what it wrote."""

import json
import os
import tempfile
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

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


def step_path(study: Study, kind: str, step: Step) -> Path:
    """Where the study keeps one kind of bookkeeping for a step."""
    return study.bookkeeping / kind / "+".join((step.asset, *step.partition))


def read_stamp(study: Study, step: Step, kind: str = "stamps") -> Stamp | None:
    try:
        record = json.loads(step_path(study, kind, step).read_bytes())
    except (FileNotFoundError, ValueError):
        return None
    return Stamp(**record["stamp"]) if record.get("format") == FORMAT else None


def write_stamp(study: Study, step: Step, stamp: Stamp, kind: str = "stamps") -> None:
    write_json(step_path(study, kind, step), {"format": FORMAT, "stamp": asdict(stamp)})


def stamped_steps(study: Study) -> list[Step]:
    names = sorted(path.name.split("+") for path in (study.bookkeeping / "stamps").glob("[!.]*"))
    return [Step(asset, tuple(partition)) for asset, *partition in names]


def write_json(path: Path, value: Any) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", dir=path.parent, prefix=".", delete=False) as file:
        file.write(json.dumps(value))
    os.replace(file.name, path)
