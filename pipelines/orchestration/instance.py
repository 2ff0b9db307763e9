"""The Dagster instance that lives in a study."""

import glob
import shutil

import dagster as dg

from pipelines.resources import DAGSTER_YAML
from pipelines.study import Study, protect


def open_instance(study: Study) -> dg.DagsterInstance:
    protect(study.folder)
    study.dagster_home.mkdir(exist_ok=True)
    config = study.dagster_home / "dagster.yaml"
    if not config.exists():
        shutil.copyfile(DAGSTER_YAML, config)
    # Dagster takes the path for a pattern: with a bracket in it, it would fall back to telemetry on.
    return dg.DagsterInstance.from_config(str(study.dagster_home), glob.escape(str(config)))
