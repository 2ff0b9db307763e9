"""A thin Dagster asset for each node of the planner's graph."""

import warnings
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import dagster as dg

from pipelines.errors import PaveError
from pipelines.orchestration.launcher import build_needs
from pipelines.orchestration.metadata import metadata_of
from pipelines.orchestration.partitions import applies, partitions_by
from pipelines.orchestration.runs import LAUNCHER_TAG
from pipelines.planning.execution import ChecksFailedError, execute
from pipelines.planning.graph import ASSETS
from pipelines.planning.planner import Planner
from pipelines.planning.step import Asset, Built, Step
from pipelines.sources.base import Source

UP_TO_DATE = "up_to_date"


def source_tables(source: Source) -> list[dg.AssetSpec]:
    return [
        dg.AssetSpec(
            ["source", table],
            group_name="source",
            description=f"{table} of the {source.kind} source; only read.",
        )
        for table in source.tables
    ]


def define_asset(
    asset: Asset, source: Source, op_tags: Mapping[str, str] | None = None
) -> dg.AssetsDefinition:
    partitions = partitions_by(asset.by)
    spec = dg.AssetSpec(
        asset.name,
        deps=[_dependency(asset, ASSETS[name]) for name in asset.deps] or source_tables(source),
        group_name=asset.group,
        description=asset.description,
        partitions_def=partitions,
    )
    promises = {**asset.checks, UP_TO_DATE: "It was built from today's files, settings and code."}
    with warnings.catch_warnings(action="ignore", category=dg.PreviewWarning):
        checks = [
            dg.AssetCheckSpec(name, asset=asset.name, description=description, partitions_def=partitions)
            for name, description in promises.items()
        ]

    @dg.multi_asset(name=asset.name, specs=[spec], check_specs=checks, op_tags=op_tags)
    def materialize(context: dg.AssetExecutionContext, planner: dg.ResourceParam[Planner]) -> Iterator[Any]:
        step = Step(asset.name, tuple(context.partition_key.split("|")) if asset.by else ())
        try:
            if LAUNCHER_TAG not in context.run.tags:
                if not applies(planner.study, step):
                    # A failure here would keep "Materialize all" from reaching the report.
                    yield _nothing_to_build(step, promises)
                    return
                build_needs(planner, step, context.instance)
            built = execute(planner, step)
        except PaveError as error:
            if isinstance(error, ChecksFailedError):
                yield from _check_results(asset, error.built)
            raise dg.Failure(str(error), allow_retries=False) from None
        yield dg.MaterializeResult(
            metadata=metadata_of(planner.study, step, built),
            data_version=dg.DataVersion(planner.fingerprint(step)),
            check_results=[
                *_check_results(asset, built),
                dg.AssetCheckResult(check_name=UP_TO_DATE, passed=True),
            ],
        )

    return materialize


def _dependency(asset: Asset, upstream: Asset) -> dg.AssetDep:
    # Left to itself, Dagster would look for a task's key among the cohorts, and refuse backfills.
    unrelated = asset.by and upstream.by and set(asset.by).isdisjoint(upstream.by)
    return dg.AssetDep(upstream.name, partition_mapping=dg.AllPartitionMapping() if unrelated else None)


def _nothing_to_build(step: Step, checks: Iterable[str]) -> dg.MaterializeResult[Any]:
    note = f"Nothing was built: {step.asset} does not apply to {' with '.join(step.partition)}."
    results = [dg.AssetCheckResult(check_name=name, passed=True, description=note) for name in checks]
    return dg.MaterializeResult(metadata={"note": note}, check_results=results)


def _check_results(asset: Asset, built: Built) -> Iterator[dg.AssetCheckResult]:
    for name in asset.checks.keys() - built.checks.keys():
        note = "Waived by a setting, so it may not hold."
        yield dg.AssetCheckResult(
            check_name=name, passed=False, severity=dg.AssetCheckSeverity.WARN, description=note
        )
    for name, problem in built.checks.items():
        yield dg.AssetCheckResult(check_name=name, passed=problem is None, description=problem)
