"""The study's report: aggregates only."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from pipelines.files import read_table
from pipelines.planning.step import Step
from pipelines.study import Study

TOP_PATTERNS = 10


def render_report(study: Study, fresh: Sequence[Step], left_out: Mapping[str, str]) -> str:
    cohorts = [_cohort(study, step.partition[0], fresh) for step in fresh if step.asset == "event_streams"]
    environment = Environment(
        loader=PackageLoader("pipelines.report"), autoescape=True, undefined=StrictUndefined
    )
    return environment.get_template("report.html.jinja").render(
        cohorts=cohorts, left_out=left_out, synthetic=study.source.is_synthetic
    )


def _cohort(study: Study, key: str, fresh: Sequence[Step]) -> dict[str, Any]:
    folder = study.cohort_folder(key)
    models = []
    for step in fresh:
        if step.asset == "trained_model" and step.partition[0] == key:
            model_folder = study.model_folder(*step.partition)
            explained = Step("pattern_contributions", step.partition) in fresh
            patterns = read_table(model_folder / "patterns.parquet").head(TOP_PATTERNS) if explained else None
            models.append(
                {
                    "name": step.partition[1],
                    "metrics": json.loads((model_folder / "metrics.json").read_bytes()),
                    "patterns": [] if patterns is None else patterns.to_dicts(),
                }
            )
    return {
        "key": key,
        "attrition": read_table(folder / "attrition.csv").to_dicts(),
        "retention": read_table(folder / "retention.csv").to_dicts(),
        "models": models,
    }
