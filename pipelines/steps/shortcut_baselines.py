"""A cohort to the predictions of its shortcut baselines."""

import pyarrow.parquet as pq

from pave_model.data import Dataset
from pave_model.evaluation.shortcuts import cross_validate_shortcut
from pipelines import schemas
from pipelines.checks import batches_of, check_schemas, columns_of
from pipelines.cohorts.size import require_folds
from pipelines.evaluation.shortcut_names import LAST_VALUE
from pipelines.evaluation.shortcuts import shortcut_features
from pipelines.files import read_table
from pipelines.planning.step import Built, Work


def build(work: Work, cohort: str) -> Built:
    study, training = work.study, work.study.settings.training
    require_folds(study, cohort)
    data = Dataset.read(study.cohort_folder(cohort))
    samples = read_table(study.cohort_folder(cohort) / "samples.parquet")
    written = []
    for name, features in shortcut_features(study, cohort, samples, data):
        folder = work.out / "shortcuts" / name
        folder.mkdir(parents=True)
        test, validation = cross_validate_shortcut(
            data, features, training.rounds or training.folds, name != LAST_VALUE
        )
        pq.write_table(test, folder / "predictions.parquet")
        pq.write_table(validation, folder / "validation.parquet")
        written.append(folder / "predictions.parquet")
    problem = check_schemas(*((schemas.PREDICTIONS, batches_of(path)) for path in written))
    return Built(
        {"rows": test.num_rows, "baselines": len(written)}, columns_of(written[0]), {"schema": problem}
    )
