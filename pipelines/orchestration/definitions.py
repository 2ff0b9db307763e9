"""The Dagster definitions of one study."""

import dagster as dg

from pipelines.orchestration.assets import define_asset, source_tables
from pipelines.planning.graph import ASSETS
from pipelines.planning.planner import Planner
from pipelines.study import Study


def job_name(asset: str) -> str:
    """One run holds one kind of partition, so each kind has a job."""
    return f"build_{ASSETS[asset].by[-1] if ASSETS[asset].by else 'study'}"


def build_definitions(study: Study, planner: Planner | None = None) -> dg.Definitions:
    """Without the launcher's `planner`, each run reads pave.toml anew, so an edit needs no reload."""
    jobs = [
        dg.define_asset_job(job, selection=[name for name in ASSETS if job_name(name) == job])
        for job in dict.fromkeys(map(job_name, ASSETS))
    ]
    return dg.Definitions(
        assets=[
            *source_tables(study.source),
            *(define_asset(asset, study.source) for asset in ASSETS.values()),
        ],
        jobs=jobs,
        resources={"planner": dg.ResourceDefinition(lambda _: planner or Planner(Study.open(study.folder)))},
        executor=dg.in_process_executor,
    )
