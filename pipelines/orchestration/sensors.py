"""Sensors that build the partitions that users add, and keep the UI true to the planner."""

import json
from pathlib import Path

import dagster as dg

from pipelines.errors import PaveError
from pipelines.orchestration.assets import UP_TO_DATE
from pipelines.orchestration.metadata import metadata_of
from pipelines.orchestration.partitions import CHECKS, add_partitions, partition_key, planners_mark
from pipelines.orchestration.refresh import TICK_READ_LIMIT, refresh, refresh_request
from pipelines.orchestration.runs import close_abandoned_runs
from pipelines.planning.graph import ASSETS
from pipelines.planning.planner import Planner, State
from pipelines.planning.stamps import read_stamp, stamped_steps, step_path
from pipelines.planning.step import Built, Step
from pipelines.study import Study

_RUNNING = dg.DefaultSensorStatus.RUNNING


def define_sensors(folder: Path) -> list[dg.SensorDefinition]:
    @dg.sensor(job=refresh, minimum_interval_seconds=5, default_status=_RUNNING)
    def build_added_partitions(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        """Builds a cohort that is added in the UI with the study's models, and a model on its cohorts."""
        return _answer_added_partitions(Study.open(folder), context)

    @dg.sensor(minimum_interval_seconds=15, default_status=_RUNNING)
    def flag_stale_results(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        """Fails the up_to_date check of each result that is stale, and closes the runs of killed processes."""
        study = Study.open(folder)
        close_abandoned_runs(study, context.instance)
        return _flag_stale_results(study, context)

    return [build_added_partitions, flag_stale_results]


def _answer_added_partitions(study: Study, context: dg.SensorEvaluationContext) -> dg.SensorResult:
    seen = json.loads(context.cursor or "{}")
    keys: dict[str, list[str]] = {dimension: [] for dimension in CHECKS}
    requests, refusals = [], []
    for dimension, check in CHECKS.items():
        for key in context.instance.get_dynamic_partitions(dimension):
            if key not in seen.get(dimension, ()) and not planners_mark(study, dimension, key).exists():
                try:
                    check(study, key)
                except PaveError as error:
                    context.instance.delete_dynamic_partition(dimension, key)
                    refusals.append(f"Removed the {dimension} partition {key!r}: {error}")
                    continue
                if dimension != "task":
                    requests.append(refresh_request(*(([key], []) if dimension == "cohort" else ([], [key]))))
            keys[dimension].append(key)
    for refusal in refusals:
        context.log.warning(refusal)
    reason = None if requests else " ".join(refusals) or "No partition was added."
    return dg.SensorResult(requests, skip_reason=reason, cursor=json.dumps(keys))


def _flag_stale_results(study: Study, context: dg.SensorEvaluationContext) -> dg.SensorResult:
    """Dagster's own staleness neither follows partitions downstream nor knows of settings."""
    planner = Planner(study, TICK_READ_LIMIT)
    built = [step for step in stamped_steps(study) if step.asset in ASSETS]
    try:
        own, extras = planner.overview()
    except PaveError as error:
        own, extras = {}, dict.fromkeys(built, State("stale", str(error)))
    add_partitions(study, context.instance, [*own, *built])
    states = own | extras
    reported, now = json.loads(context.cursor or "{}"), {}
    events: list[dg.AssetMaterialization | dg.AssetCheckEvaluation] = []
    for step in states.keys() & set(built):
        state, built_at = states[step], step_path(study, "stamps", step).stat().st_mtime
        if str(step) not in reported:
            events += _missing_history(study, context.instance, step)
        now[str(step)] = [built_at, state.reason]
        if reported.get(str(step)) != now[str(step)]:
            events.append(
                dg.AssetCheckEvaluation(
                    dg.AssetKey(step.asset),
                    UP_TO_DATE,
                    passed=state.kind == "fresh",
                    description=state.reason or None,
                    partition=partition_key(step),
                )
            )
    stale = sum(states[step].kind != "fresh" for step in built if step in states)
    return dg.SensorResult(
        asset_events=events, skip_reason=f"{stale} of {len(built)} results are stale.", cursor=json.dumps(now)
    )


def _missing_history(study: Study, instance: dg.DagsterInstance, step: Step) -> list[dg.AssetMaterialization]:
    """A result that this instance never saw built, as under `dagster dev` or after a move to Postgres."""
    key, stamp = partition_key(step), read_stamp(study, step)
    known = dg.AssetRecordsFilter(dg.AssetKey(step.asset), asset_partitions=[key] if key else None)
    if not stamp or instance.fetch_materializations(known, limit=1).records:
        return []
    metadata = metadata_of(Built(**stamp.built), study.source.is_synthetic)
    return [dg.AssetMaterialization(step.asset, "Found in the study.", metadata, key)]
