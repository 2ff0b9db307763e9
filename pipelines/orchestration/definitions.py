"""The Dagster assets and jobs of one study."""

from collections.abc import Iterator, Mapping
from contextlib import nullcontext

import dagster as dg

from pipelines.errors import PaveError
from pipelines.orchestration.assets import define_asset, source_tables
from pipelines.orchestration.runs import LAUNCHER_TAG, alive
from pipelines.planning.graph import ASSETS
from pipelines.planning.planner import Planner
from pipelines.study import Study


def job_name(asset: str) -> str:
    """One run holds one kind of partition, so each kind has a job."""
    return f"build_{ASSETS[asset].by[-1] if ASSETS[asset].by else 'study'}"


def build_definitions(
    study: Study,
    planner: Planner | None = None,
    executor: dg.ExecutorDefinition = dg.in_process_executor,
    op_tags: Mapping[str, str] | None = None,
) -> dg.Definitions:
    """Without the launcher's `planner`, each run reads pave.toml anew, so an edit needs no reload."""

    @dg.resource
    def plan(context: dg.InitResourceContext) -> Iterator[Planner]:
        run = context.run
        with alive(study, run.run_id) if run and LAUNCHER_TAG not in run.tags else nullcontext():
            try:
                current = planner or Planner(Study.open(study.folder))
            except PaveError as error:
                raise dg.Failure(str(error)) from None
            yield current

    jobs = [
        dg.define_asset_job(job, selection=[name for name in ASSETS if job_name(name) == job])
        for job in dict.fromkeys(map(job_name, ASSETS))
    ]
    return dg.Definitions(
        assets=[
            *source_tables(study.source),
            *(define_asset(asset, study.source, op_tags) for asset in ASSETS.values()),
        ],
        jobs=jobs,
        resources={"planner": plan},
        executor=executor,
    )
