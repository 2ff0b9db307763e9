"""Run steps one after another in this process, which imports each library once."""

import time
from collections.abc import Iterator

import dagster as dg

from pipelines.orchestration.definitions import build_definitions, job_name
from pipelines.orchestration.outcome import Outcome
from pipelines.orchestration.partitions import partition_key
from pipelines.orchestration.runs import QUIET, failures_of
from pipelines.planning.graph import ASSETS
from pipelines.planning.ordering import awaited
from pipelines.planning.planner import Planner
from pipelines.planning.step import Step
from pipelines.signals import passing_signals_on


def build_steps(
    planner: Planner, outcome: Outcome, instance: dg.DagsterInstance, tags: dict[str, str]
) -> None:
    definitions = build_definitions(planner.study, planner)
    for batch in _batches(planner, outcome.steps):
        started, first = time.monotonic(), batch[0]
        with passing_signals_on():
            result = definitions.resolve_job_def(job_name(first.asset)).execute_in_process(
                QUIET,
                instance=instance,
                partition_key=partition_key(first),
                asset_selection=[dg.AssetKey(step.asset) for step in batch],
                tags=tags,
                raise_on_error=False,
            )
        failures = failures_of(planner.study, result, first.partition)
        if any(event.event_type == dg.DagsterEventType.RUN_CANCELED for event in result.all_events):
            raise KeyboardInterrupt
        if not result.success and not failures:
            failures[first] = f"{result.get_run_failure_event().message} (Dagster run {result.run_id})"
        outcome.failures |= failures
        outcome.add_built(
            [step for step in batch if result.is_node_success(step.asset)], time.monotonic() - started
        )


def _batches(planner: Planner, steps: list[Step]) -> Iterator[list[Step]]:
    """Neighbours in one partition share a run, which saves its start-up. Each is planned after the last ran."""
    batch: list[Step] = []
    for step in steps:
        if batch and not _can_join(planner, step, batch):
            yield batch
            batch = []
        if planner.state(step).is_pending and planner.is_ready(step, batch):
            batch.append(step)
    if batch:
        yield batch


def _can_join(planner: Planner, step: Step, batch: list[Step]) -> bool:
    """Within a run, Dagster keeps only the order that the asset graph declares."""
    first, needs = batch[0], planner.recipe(step).needs
    return (
        step.partition == first.partition
        and job_name(step.asset) == job_name(first.asset)
        and all(
            other in needs and other.asset in ASSETS[step.asset].deps
            for other in awaited(planner.study, step, batch)
        )
    )
