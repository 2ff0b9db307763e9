"""The planner's nouns."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from pipelines.study import Study

STAGES = ("warehouse", "labels", "streams", "models", "report")


class Step(NamedTuple):
    """One partition of one asset."""

    asset: str
    partition: tuple[str, ...] = ()

    def __str__(self) -> str:
        return " ".join((self.asset, *self.partition))


@dataclass(frozen=True)
class Recipe:
    """Everything that a step's outputs depend on, and where they go."""

    folder: Path
    needs: Sequence[Step] = ()
    collects: Sequence[Step] = ()
    """Steps that it uses if they are fresh, and goes without otherwise."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    modules: Sequence[str] = ()
    """Code that is imported by name; the imports of the step's own module are followed anyway."""
    sql: Sequence[str] = ()
    files: Callable[[], Sequence[Path]] = tuple
    """Lists the files from outside the study that it reads."""
    uses_gpu: bool = False


@dataclass(frozen=True)
class Asset:
    name: str
    stage: str
    group: str
    by: tuple[str, ...]
    """Its partition dimensions: none, task, cohort, or cohort and model."""
    deps: tuple[str, ...]
    checks: Mapping[str, str]
    description: str
    recipe: Callable[..., Recipe]

    @property
    def module(self) -> str:
        return f"pipelines.steps.{self.name}"


@dataclass(frozen=True)
class Work:
    """What a step's `build` function is given, followed by the parts of its partition."""

    study: Study
    out: Path
    """A staging folder. What is left in it is published to the recipe's folder if every check passes."""
    collected: Sequence[Step] = ()
    left_out: Mapping[str, str] = field(default_factory=dict)
    """The study's own steps that could not be collected, with the reason."""


@dataclass(frozen=True)
class Built:
    """What a step says of its outputs. It reaches Dagster's metadata, so it holds aggregates only."""

    summary: dict[str, Any] = field(default_factory=dict)
    columns: dict[str, str] = field(default_factory=dict)
    """Names and types of the columns of its main table."""
    checks: dict[str, str | None] = field(default_factory=dict)
    """For each of the asset's checks, the problem that it found, or None."""
