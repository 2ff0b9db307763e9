"""The one way that steps are run: as Dagster runs in the study's instance, in the planner's order."""

import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import groupby
from typing import TYPE_CHECKING

from pipelines.errors import PaveError, unknown
from pipelines.planning.execution import exclusively
from pipelines.planning.graph import ASSETS, wanted_steps
from pipelines.planning.planner import Planner
from pipelines.planning.step import STAGES, Step
from pipelines.progress import console
from pipelines.study import Study, protect

if TYPE_CHECKING:
    from dagster import DagsterInstance, Definitions

QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


@dataclass
class Outcome:
    steps: list[Step]
    """Every step that was asked for."""
    built: list[Step] = field(default_factory=list)
    failures: dict[Step, str] = field(default_factory=dict)
    """The steps that failed or were refused, but not those that only wait on them."""


def run_study(
    study: Study, cohorts: Iterable[str] = (), models: Iterable[str] = (), until: str = "report"
) -> Outcome:
    """Build what is missing or stale. One step's failure stops only the steps that need it."""
    if until not in STAGES:
        raise PaveError(unknown("stage", until, STAGES))
    steps = wanted_steps(study, cohorts, models, until)
    protect(study.folder)
    with exclusively(study.bookkeeping / "run.lock", "this study"):
        planner = Planner(study)
        outcome = Outcome(steps)
        if any(planner.state(step).is_pending for step in steps):
            from pipelines.orchestration.instance import open_instance

            with open_instance(study) as instance:
                outcome = build_steps(planner, steps, instance)
        for step in steps:
            state = planner.state(step)
            if state.kind == "refused" and _is_ready(planner, step):
                outcome.failures[step] = state.reason
        return outcome


def build_needs(planner: Planner, step: Step, instance: "DagsterInstance") -> None:
    """Build what `step` needs, for when one asset is materialized from the UI."""
    for need in planner.recipe(step).needs:
        if planner.state(need).kind == "fresh":
            continue
        build_needs(planner, need, instance)
        failures = build_steps(planner, [need], instance).failures
        if (state := planner.state(need)).kind != "fresh":
            raise PaveError(f"{need}: {failures.get(need, state.reason)}")


def build_steps(planner: Planner, steps: list[Step], instance: "DagsterInstance") -> Outcome:
    from pipelines.orchestration.definitions import build_definitions

    definitions = build_definitions(planner.study, planner)
    outcome = Outcome(steps)
    # Neighbours in the same partition share a run, which saves its start-up.
    for _, neighbours in groupby(steps, key=lambda step: step.partition or step.asset):
        batch: list[Step] = []
        for step in neighbours:
            if planner.state(step).is_pending and _is_ready(planner, step, batch):
                batch.append(step)
        if batch:
            _run(planner, batch, definitions, instance, outcome)
    return outcome


def _is_ready(planner: Planner, step: Step, coming: Iterable[Step] = ()) -> bool:
    recipe = planner.recipe(step)
    if recipe.collects and not planner.collect(step)[0]:
        return False
    return all(need in coming or planner.state(need).kind == "fresh" for need in recipe.needs)


def _run(
    planner: Planner,
    batch: list[Step],
    definitions: "Definitions",
    instance: "DagsterInstance",
    outcome: Outcome,
) -> None:
    from dagster import AssetKey

    from pipelines.orchestration.definitions import job_name

    started = time.monotonic()
    first = batch[0]
    for dimension, key in zip(ASSETS[first.asset].by, first.partition, strict=True):
        instance.add_dynamic_partitions(dimension, [key])
    result = definitions.resolve_job_def(job_name(first.asset)).execute_in_process(
        QUIET,
        instance=instance,
        partition_key="|".join(first.partition) or None,
        asset_selection=[AssetKey(step.asset) for step in batch],
        raise_on_error=False,
    )
    for event in result.get_step_failure_events():
        failure = event.step_failure_data
        if failure.user_failure_data:
            message = failure.user_failure_data.description or ""
        else:
            message = f"{failure.error_display_string.strip().splitlines()[-1]} (Dagster run {result.run_id})"
        outcome.failures[Step(str(event.step_key), first.partition)] = message
    built = [step for step in batch if result.is_node_success(step.asset)]
    outcome.built += built
    if built:
        names = " and ".join(step.asset for step in built)
        console.print(" ".join(("Built", names, *first.partition, f"in {time.monotonic() - started:.1f} s")))
