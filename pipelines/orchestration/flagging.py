"""Tell Dagster what the planner finds stale. Its own staleness knows no settings, and stops at partitions."""

from collections.abc import Iterator
from typing import Any
from uuid import uuid4

import dagster as dg
from dagster._core.definitions.asset_checks.asset_check_evaluation import (
    AssetCheckEvaluationTargetMaterializationData,
)

from pipelines.errors import PaveError
from pipelines.orchestration.assets import UP_TO_DATE
from pipelines.orchestration.launcher import run_lock
from pipelines.orchestration.metadata import metadata_of
from pipelines.orchestration.partitions import add_partitions, partition_key
from pipelines.orchestration.refresh import TICK_READ_LIMIT
from pipelines.orchestration.runs import LAUNCHER_TAG, QUIET, alive
from pipelines.planning.graph import ASSETS
from pipelines.planning.locks import is_held
from pipelines.planning.planner import Planner, State
from pipelines.planning.stamps import read_stamp, stamped_steps
from pipelines.planning.step import Built, Step
from pipelines.study import Study

Told = dict[str, list[Any]]
"""For each step, its latest materialization and why it is stale, if it is."""


def flag_stale(study: Study, instance: dg.DagsterInstance, told: Told) -> tuple[str, Told]:
    """Evaluate up_to_date where it differs from what Dagster was `told`. Returns a summary, and what it now knows."""
    built = [step for step in stamped_steps(study) if step.asset in ASSETS]
    try:
        own, extras = Planner(study, TICK_READ_LIMIT).overview()
    except PaveError as error:
        own, extras = dict.fromkeys(built, State("stale", str(error))), {}
    add_partitions(study, instance, [*own, *built])
    states = {step: state for step, state in (own | extras).items() if step in built}
    stale = [step for step, state in states.items() if state.kind != "fresh"]
    summary = f"{len(stale)} of {len(states)} results are stale."
    was_stale = {step for step in states if told.get(str(step), [0, ""])[1]}
    is_building = is_held(run_lock(study))
    if is_building and was_stale.issuperset(stale):
        return summary, told  # The run passes each check as it goes.

    latest = {step: _latest_materialization(study, instance, step, not is_building) for step in states}
    now = {str(step): [record.storage_id, states[step].reason] for step, record in latest.items() if record}
    changed = {step.asset for step in states if now.get(str(step)) != told.get(str(step))}
    assets = changed & {step.asset for step in (*stale, *was_stale)}
    # The graph colours an asset by its last evaluation. So stale ones come last, but for extras that were removed.
    order = sorted(states, key=lambda step: -1 if step in extras and _is_gone(study, step) else step in stale)
    evaluations = [
        _evaluation(step, states[step], record)
        for step in order
        if step.asset in assets and (record := latest[step])
    ]
    if evaluations:
        _record(study, instance, evaluations)
    return summary, now


def _is_gone(study: Study, step: Step) -> bool:
    stamp = read_stamp(study, step)
    return not (stamp and any((study.folder / name).exists() for name in stamp.outputs))


def _latest_materialization(
    study: Study, instance: dg.DagsterInstance, step: Step, may_report: bool
) -> dg.EventLogRecord | None:
    """Reports one if this instance never saw the step built, as under `dagster dev` or after a move to Postgres."""
    key = partition_key(step)
    wanted = dg.AssetRecordsFilter(dg.AssetKey(step.asset), asset_partitions=[key] if key else None)
    if records := instance.fetch_materializations(wanted, limit=1).records:
        return records[0]
    if not may_report or not (stamp := read_stamp(study, step)):
        return None
    is_whole = all((study.folder / name).exists() for name in stamp.outputs)
    metadata = metadata_of(study, step, Built(**stamp.built), plotted=is_whole)
    instance.report_runless_asset_event(
        dg.AssetMaterialization(step.asset, "Found in the study.", metadata, key)
    )
    return _latest_materialization(study, instance, step, may_report=False)


def _evaluation(step: Step, state: State, target: dg.EventLogRecord) -> dg.AssetCheckEvaluation:
    return dg.AssetCheckEvaluation(
        dg.AssetKey(step.asset),
        UP_TO_DATE,
        passed=state.kind == "fresh",
        description=state.reason or None,
        partition=partition_key(step),
        target_materialization_data=AssetCheckEvaluationTargetMaterializationData(
            storage_id=target.storage_id, run_id=target.run_id, timestamp=target.timestamp
        ),
    )


def _record(study: Study, instance: dg.DagsterInstance, evaluations: list[dg.AssetCheckEvaluation]) -> None:
    """In a run, because Dagster can store only one evaluation of a partition outside of runs."""

    @dg.op(out={})
    def evaluate() -> Iterator[dg.AssetCheckEvaluation]:
        yield from evaluations

    @dg.job
    def check_up_to_date() -> None:
        evaluate()

    with alive(study, name := uuid4().hex[:12]):
        check_up_to_date.execute_in_process(QUIET, instance=instance, tags={LAUNCHER_TAG: name})
