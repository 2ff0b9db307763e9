"""A cohort's predictions to the comparison of its models and shortcuts."""

from dataclasses import replace

import polars as pl

from pave_model.evaluation.comparison import Comparison
from pipelines import schemas
from pipelines.checks import check_schemas
from pipelines.evaluation.scores import read_scores, trained_models
from pipelines.evaluation.tables import subgroup_members
from pipelines.files import read_table, write_tables
from pipelines.planning.step import Built, Work


def build(work: Work, cohort: str) -> Built:
    study, settings = work.study, work.study.settings
    scores, target = read_scores(study, cohort, work.collected), study.target(study.cohort(cohort))
    comparison = Comparison(scores, target, settings.evaluation.bootstrap, settings.seed)
    members = subgroup_members(read_table(study.cohort_folder(cohort) / "samples.parquet"))
    tables = {
        "comparison": pl.DataFrame(comparison.metrics()),
        "differences": pl.DataFrame(comparison.differences()),
        "curves": pl.DataFrame(comparison.curves()),
        "subgroups": pl.DataFrame(comparison.subgroups(members, trained_models(work.collected, cohort))),
    }
    problem = check_schemas(
        (schemas.FIGURES, [tables[name] for name in ("comparison", "differences", "subgroups")])
    )
    return replace(write_tables(work.out / "evaluation", tables), checks={"schema": problem})
