"""What `dagster dev` loads: the study named by PAVE_STUDY, or else the demo."""

import os

import dagster as dg

from pipelines.orchestration.definitions import build_definitions
from pipelines.study import Study


@dg.definitions
def defs() -> dg.Definitions:
    return build_definitions(Study.open(os.environ.get("PAVE_STUDY", "demo-study")))
