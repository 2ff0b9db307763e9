"""Sensors that build the partitions that users add, and keep the UI true to the planner."""

import json
from pathlib import Path

import dagster as dg

from pipelines.errors import PaveError
from pipelines.orchestration.flagging import flag_stale
from pipelines.orchestration.partitions import CHECKS, planners_mark
from pipelines.orchestration.refresh import refresh, refresh_request
from pipelines.orchestration.runs import close_abandoned_runs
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
        summary, cursor = flag_stale(study, context.instance, json.loads(context.cursor or "{}"))
        return dg.SensorResult(skip_reason=summary, cursor=json.dumps(cursor))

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
