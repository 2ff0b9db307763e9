"""A cohort to a cross-validated model."""

import shutil
from typing import Any

from pave_model.crossval import cross_validate
from pave_model.data import Dataset
from pave_model.errors import TooFewSamples
from pave_model.files import read_document
from pipelines import schemas
from pipelines.checks import batches_of, check_schemas, columns_of
from pipelines.cohorts.patients import PATIENTS_FILE, patients_of
from pipelines.cohorts.size import require_folds, too_small
from pipelines.database import connect
from pipelines.files import read_table
from pipelines.planning.step import Built, Work
from pipelines.progress import progress_bar

HEADLINES = {"auroc": "AUROC", "mae": "MAE", "balanced_accuracy": "Balanced accuracy"}


def build(work: Work, cohort: str, model: str) -> Built:
    study, folder = work.study, work.study.cohort_folder(cohort)
    require_folds(study, cohort)
    with connect(study.warehouse) as connection:
        variables = read_document(folder / "cohort.json")["variables"]
        patients = patients_of(connection, read_table(folder / "samples.parquet"), variables)
    patients.drop("stay_id").write_parquet(work.out / PATIENTS_FILE)
    try:
        with progress_bar(f"Training {model} on {cohort}") as progress:
            data, settings = Dataset.read(folder), study.settings
            metrics = cross_validate(
                model, data, settings.training_of(model), work.out, settings.seed, progress
            )
    except TooFewSamples as error:
        raise too_small(study, cohort) from error
    # The model keeps its own copy, so that it still scores patients after the cohort is rebuilt.
    shutil.copyfile(folder / "cohort.json", work.out / "cohort.json")
    predictions = work.out / "predictions.parquet"
    summary: dict[str, Any] = {name: value for name, value in metrics.items() if isinstance(value, float)}
    summary |= {"rows": read_table(predictions).height, "result": _headline(summary)}
    problem = check_schemas((schemas.PREDICTIONS, batches_of(predictions)))
    return Built(summary, columns_of(predictions), {"schema": problem})


def _headline(figures: dict[str, float]) -> str:
    for name, title in HEADLINES.items():
        if name in figures:
            spread = figures.get(f"{name}_sd")
            return f"{title} {figures[name]:.3f}" + ("" if spread is None else f" ± {spread:.3f}")
    return "No test fold has both outcomes"
