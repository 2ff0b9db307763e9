"""A trained pattern model to its contributions and ranked patterns."""

from pave_model.data import Dataset
from pave_model.patterns import explain_patterns
from pipelines import schemas
from pipelines.checks import batches_of, check_schemas, columns_of
from pipelines.files import read_table
from pipelines.planning.step import Built, Work


def build(work: Work, cohort: str, model: str) -> Built:
    study = work.study
    explain_patterns(study.model_folder(cohort, model), Dataset.read(study.cohort_folder(cohort)), work.out)
    patterns = read_table(work.out / "patterns.parquet")
    problem = check_schemas(
        (schemas.PATTERNS, [patterns]),
        (schemas.CONTRIBUTIONS, batches_of(work.out / "contributions.parquet")),
    )
    return Built({"rows": patterns.height}, columns_of(work.out / "patterns.parquet"), {"schema": problem})
