"""The one way that steps are run: as Dagster runs in the study's instance, in the planner's order.

Dagster is imported only when there is something to build.
"""

from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING
from uuid import uuid4

from pipelines.errors import PaveError, unknown
from pipelines.orchestration.outcome import Outcome
from pipelines.planning.execution import naming_a_full_disk
from pipelines.planning.graph import wanted_steps
from pipelines.planning.locks import exclusively
from pipelines.planning.ordering import in_order
from pipelines.planning.planner import Planner
from pipelines.planning.step import STAGES, Step
from pipelines.scratch import remove_abandoned
from pipelines.study import Study, protect

if TYPE_CHECKING:
    from dagster import DagsterInstance


def run_lock(study: Study) -> Path:
    return study.bookkeeping / "run.lock"


def run_study(
    study: Study,
    cohorts: Iterable[str] = (),
    models: Iterable[str] = (),
    until: str = "report",
    instance: "DagsterInstance | None" = None,
) -> Outcome:
    """Build what is missing or stale. One step's failure stops only the steps that need it."""
    if until not in STAGES:
        raise PaveError(unknown("stage", until, STAGES))
    steps = wanted_steps(study, cohorts, models, until)
    protect(study.folder)
    with naming_a_full_disk(study), exclusively(run_lock(study), "this study"):
        remove_abandoned(study.folder)
        planner = Planner(study)
        outcome = Outcome(in_order(study, steps))
        now = planner.snapshot()
        if any(now.state(step).is_pending and now.is_ready(step) for step in outcome.steps):
            from pipelines.orchestration.instance import open_instance

            with nullcontext(instance) if instance else open_instance(study) as opened:
                _build(planner, outcome, opened)
            now = planner.snapshot()
            if change := planner.source_change():
                words = (
                    f"The source changed during the run ({change}), so what was built is stale. Run again."
                )
                outcome.failures[Step("warehouse")] = words
        for step in outcome.steps:
            state = now.state(step)
            if state.kind == "refused" and now.is_ready(step):
                outcome.failures[step] = state.reason
        return outcome


def build_needs(planner: Planner, step: Step, instance: "DagsterInstance") -> None:
    """Build what `step` needs, and the study's own steps that it collects, for a run started in the UI."""
    recipe = planner.recipe(step)
    collected = [other for other in recipe.collects if other in planner.own_steps]
    outcome = Outcome(in_order(planner.study, [*recipe.needs, *collected]))
    if any(planner.state(earlier).is_pending for earlier in outcome.steps):
        _build(planner, outcome, instance)
    for need in in_order(planner.study, recipe.needs):
        if (state := planner.state(need)).kind != "fresh":
            raise PaveError(f"{need}: {outcome.failures.get(need, state.reason)}")


def _build(planner: Planner, outcome: Outcome, instance: "DagsterInstance") -> None:
    from pipelines.orchestration.partitions import add_partitions
    from pipelines.orchestration.runs import LAUNCHER_TAG, alive, close_abandoned_runs

    if planner.study.settings.workers:
        from pipelines.orchestration.on_workers import build_steps
    else:
        from pipelines.orchestration.in_process import build_steps

    close_abandoned_runs(planner.study, instance)
    add_partitions(planner.study, instance, outcome.steps)
    name = uuid4().hex[:12]
    with alive(planner.study, name):
        build_steps(planner, outcome, instance, {LAUNCHER_TAG: name})
