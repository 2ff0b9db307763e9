"""A trained model to the Shapley values of its variables."""

from pave_model.data import Dataset
from pave_model.explain.shapley import explain_shapley
from pipelines import schemas
from pipelines.checks import check_adds_up, check_schemas, columns_of
from pipelines.files import read_table
from pipelines.planning.step import Built, Work


def build(work: Work, cohort: str, model: str) -> Built:
    study, settings = work.study, work.study.settings
    data, samples = Dataset.read(study.cohort_folder(cohort)), settings.evaluation.shapley_samples
    found = explain_shapley(
        study.model_folder(cohort, model), data, work.out, samples, settings.seed, settings.training.device
    )
    values = read_table(work.out / "shapley.parquet")
    # A forecast is in its own unit, so its rounding error grows with it.
    scale = values["output"].abs().to_numpy().max(initial=1)
    checks = {
        "schema": check_schemas((schemas.SHAPLEY, [values])),
        "adds_up": check_adds_up(found["additivity_error"] / scale),
    }
    summary = {name: found[name] for name in ("samples", "additivity_error", "largest_sampling_error")}
    return Built({"rows": values.height, **summary}, columns_of(work.out / "shapley.parquet"), checks)
