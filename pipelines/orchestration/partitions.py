"""Partition keys: the ones that the planner uses, and the ones that users add in the UI."""

from collections.abc import Callable, Iterable
from pathlib import Path

import dagster as dg

from pipelines.errors import PaveError
from pipelines.planning.digests import digest
from pipelines.planning.graph import ASSETS, wanted_steps
from pipelines.planning.stamps import stamped_steps
from pipelines.planning.step import Step
from pipelines.study import Study, check_model

CHECKS: dict[str, Callable[[Study, str], object]] = {
    "task": Study.task,
    "cohort": Study.cohort,
    "model": lambda _, name: check_model(name),
}
DIMENSIONS = {name: dg.DynamicPartitionsDefinition(name=name) for name in CHECKS}


def partitions_by(dimensions: tuple[str, ...]) -> dg.PartitionsDefinition[str] | None:
    if len(dimensions) > 1:
        return dg.MultiPartitionsDefinition({name: DIMENSIONS[name] for name in dimensions})
    return DIMENSIONS[dimensions[0]] if dimensions else None


def partition_key(step: Step) -> str | None:
    if len(step.partition) > 1:
        return dg.MultiPartitionKey(dict(zip(ASSETS[step.asset].by, step.partition, strict=True)))
    return step.partition[0] if step.partition else None


def applies(study: Study, step: Step) -> bool:
    """Whether a run could ask for `step`. The UI offers every pairing, such as the patterns of a model without any."""
    asset = ASSETS[step.asset]
    keys = dict(zip(asset.by, step.partition, strict=True))
    for dimension, key in keys.items():
        CHECKS[dimension](study, key)
    if "cohort" not in keys:
        return asset.stage == "labels" or step in (*wanted_steps(study), *stamped_steps(study))
    try:
        return step in wanted_steps(study, [keys["cohort"]], [keys["model"]] if "model" in keys else [])
    except PaveError:
        return False


def add_partitions(study: Study, instance: dg.DagsterInstance, steps: Iterable[Step]) -> None:
    """Add these steps' keys, with a mark that tells them from keys that a user added to have them built."""
    keys = dict.fromkeys(
        pair for step in steps for pair in zip(ASSETS[step.asset].by, step.partition, strict=True)
    )
    for dimension, key in keys:
        if not instance.has_dynamic_partition(dimension, key):
            mark = planners_mark(study, dimension, key)
            mark.parent.mkdir(parents=True, exist_ok=True)
            mark.touch()
            instance.add_dynamic_partitions(dimension, [key])


def planners_mark(study: Study, dimension: str, key: str) -> Path:
    return study.bookkeeping / "partitions" / digest([dimension, key])
