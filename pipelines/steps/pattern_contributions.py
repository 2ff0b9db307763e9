"""A trained pattern model to its contributions and ranked patterns."""

from pave_model.data import Dataset
from pave_model.patterns import additivity_error, explain_patterns
from pipelines import schemas
from pipelines.checks import batches_of, check_adds_up, check_schemas, columns_of
from pipelines.planning.step import Built, Work


def build(work: Work, cohort: str, model: str) -> Built:
    study, patterns = work.study, work.out / "patterns.parquet"
    data = Dataset.read(study.cohort_folder(cohort))
    ranked = explain_patterns(
        study.model_folder(cohort, model), data, work.out, study.settings.training.device
    )
    contributions = batches_of(work.out / "contributions.parquet")
    checks = {
        "schema": check_schemas(
            (schemas.PATTERNS, batches_of(patterns)), (schemas.CONTRIBUTIONS, contributions)
        ),
        "adds_up": check_adds_up(additivity_error(ranked)),
    }
    return Built(
        {"rows": ranked.num_rows, "additivity_error": additivity_error(ranked)}, columns_of(patterns), checks
    )
