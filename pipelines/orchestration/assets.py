"""A thin Dagster asset for each node of the planner's graph."""

import warnings
from collections.abc import Iterator
from typing import Any

import dagster as dg

from pipelines.errors import PaveError
from pipelines.planning.execution import ChecksFailedError, execute
from pipelines.planning.planner import Planner
from pipelines.planning.step import Asset, Built, Step
from pipelines.sources.base import Source

DIMENSIONS = {name: dg.DynamicPartitionsDefinition(name=name) for name in ("task", "cohort", "model")}


def partitions_by(dimensions: tuple[str, ...]) -> dg.PartitionsDefinition[Any] | None:
    if len(dimensions) > 1:
        return dg.MultiPartitionsDefinition({name: DIMENSIONS[name] for name in dimensions})
    return DIMENSIONS[dimensions[0]] if dimensions else None


def source_tables(source: Source) -> list[dg.AssetSpec]:
    return [
        dg.AssetSpec(
            ["source", table],
            group_name="source",
            description=f"{table} of the {source.kind} source; only read.",
        )
        for table in source.tables
    ]


def define_asset(asset: Asset, source: Source) -> dg.AssetsDefinition:
    partitions = partitions_by(asset.by)
    spec = dg.AssetSpec(
        asset.name,
        deps=asset.deps or source_tables(source),
        group_name=asset.group,
        description=asset.description,
        partitions_def=partitions,
    )
    with warnings.catch_warnings(action="ignore", category=dg.PreviewWarning):
        checks = [
            dg.AssetCheckSpec(name, asset=asset.name, description=description, partitions_def=partitions)
            for name, description in asset.checks.items()
        ]

    @dg.multi_asset(name=asset.name, specs=[spec], check_specs=checks)
    def materialize(context: dg.AssetExecutionContext, planner: dg.ResourceParam[Planner]) -> Iterator[Any]:
        from pipelines.orchestration.launcher import build_needs

        step = Step(asset.name, tuple(context.partition_key.split("|")) if asset.by else ())
        try:
            build_needs(planner, step, context.instance)
            built = execute(planner, step)
        except PaveError as error:
            if isinstance(error, ChecksFailedError):
                yield from _check_results(error.built)
            raise dg.Failure(str(error), allow_retries=False) from None
        yield dg.MaterializeResult(
            metadata=_metadata(built, planner.study.source.is_synthetic),
            data_version=dg.DataVersion(planner.fingerprint(step)),
            check_results=list(_check_results(built)),
        )

    return materialize


def _check_results(built: Built) -> Iterator[dg.AssetCheckResult]:
    for name, problem in built.checks.items():
        yield dg.AssetCheckResult(check_name=name, passed=problem is None, description=problem)


def _metadata(built: Built, synthetic: bool) -> dict[str, Any]:
    metadata: dict[str, Any] = {
        "dagster/row_count" if k == "rows" else k: v for k, v in built.summary.items()
    }
    if built.columns:
        metadata["dagster/column_schema"] = dg.TableSchema.from_name_type_dict(built.columns)
    return metadata | {"synthetic": synthetic}
