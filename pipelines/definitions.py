"""What `pave ui` and `dagster dev` load: the study named by PAVE_STUDY, or else the demo."""

import os

import dagster as dg

from pipelines.orchestration.definitions import build_definitions
from pipelines.orchestration.refresh import define_schedules, refresh
from pipelines.orchestration.sensors import define_sensors
from pipelines.study import Study


@dg.definitions
def defs() -> dg.Definitions:
    study = Study.open(os.environ.get("PAVE_STUDY", "demo-study"))
    automation = dg.Definitions(
        jobs=[refresh], schedules=define_schedules(study), sensors=define_sensors(study.folder)
    )
    return dg.Definitions.merge(build_definitions(study), automation)
