"""A cohort to a cross-validated model."""

from pave_model.crossval import cross_validate
from pave_model.data import Dataset
from pave_model.errors import TooFewSamples
from pipelines import schemas
from pipelines.checks import batches_of, check_schemas, columns_of
from pipelines.errors import RefusedError
from pipelines.files import read_table
from pipelines.planning.step import Built, Work
from pipelines.progress import progress_bar
from pipelines.study import Study


def build(work: Work, cohort: str, model: str) -> Built:
    study = work.study
    training = study.settings.training
    samples = read_table(study.cohort_folder(cohort) / "samples.parquet")
    if samples["fold"].n_unique() < training.folds:
        raise _too_small(study, cohort, samples["set_id"].n_unique())
    data = Dataset.read(study.cohort_folder(cohort))
    try:
        with progress_bar(f"Training {model} on {cohort}") as progress:
            metrics = cross_validate(model, data, training, work.out, study.settings.seed, progress)
    except TooFewSamples as error:
        raise _too_small(study, cohort, samples["set_id"].n_unique()) from error
    predictions = work.out / "predictions.parquet"
    spread = f" ± {metrics['auroc_sd']:.3f}" if metrics["auroc_sd"] is not None else ""
    summary: dict[str, object] = {name: value for name, value in metrics.items() if isinstance(value, float)}
    summary |= {"rows": read_table(predictions).height, "result": f"AUROC {metrics['auroc']:.3f}{spread}"}
    problem = check_schemas((schemas.PREDICTIONS, batches_of(predictions)))
    return Built(summary, columns_of(predictions), {"schema": problem})


def _too_small(study: Study, cohort: str, sets: int) -> RefusedError:
    matching, folds = study.settings.matching, study.settings.training.folds
    return RefusedError(
        f"{cohort} has {sets} matched set{'s' * (sets != 1)}, too few to fill {folds} folds. In pave.toml, raise "
        f"[matching] age_caliper (now {matching.age_caliper}), or lower [matching] min_controls "
        f"(now {matching.min_controls}) or [training] folds. cohorts/{cohort}/attrition.csv shows who was left out."
    )
