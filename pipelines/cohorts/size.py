"""Refusing a cohort that is too small to learn from."""

from pipelines.errors import RefusedError
from pipelines.files import read_table
from pipelines.study import Study


def require_folds(study: Study, cohort: str) -> None:
    samples = read_table(study.cohort_folder(cohort) / "samples.parquet")
    if samples["fold"].n_unique() < study.settings.training.folds:
        raise too_small(study, cohort)


def too_small(study: Study, cohort: str) -> RefusedError:
    key, matching, folds = study.cohort(cohort), study.settings.matching, study.settings.training.folds
    samples = read_table(study.cohort_folder(cohort) / "samples.parquet")
    sets = samples["set_id"].n_unique()
    size, advice = f"{sets} patient{'s' * (sets != 1)}", "lower [training] folds"
    if key.sampler == "landmark":
        size += f", {samples['label'].sum()} of them cases"
        advice += ", or choose an earlier landmark or a longer horizon"
    if key.sampler == "matched":
        size = f"{sets} matched set{'s' * (sets != 1)}"
        advice = (
            f"raise [matching] age_caliper (now {matching.age_caliper}), or lower [matching] min_controls "
            f"(now {matching.min_controls}) or [training] folds"
        )
    return RefusedError(
        f"{cohort} has {size}, too few to train in {folds} folds. In pave.toml, {advice}. "
        f"cohorts/{cohort}/attrition.csv shows who was left out."
    )
