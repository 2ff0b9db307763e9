"""The saved predictions of a cohort's models and shortcuts."""

from collections.abc import Iterable

from pave_model.evaluation.scored import Scored
from pave_model.files import read_table
from pave_model.registry import MODELS
from pipelines.planning.step import Step
from pipelines.study import Study


def trained_models(steps: Iterable[Step], cohort: str) -> list[str]:
    """The names of the cohort's models among `steps`, in the registry's order."""
    steps = set(steps)
    return [name for name in MODELS if Step("trained_model", (cohort, name)) in steps]


def read_scores(study: Study, cohort: str, steps: Iterable[Step]) -> dict[str, Scored]:
    steps, folder = set(steps), study.cohort_folder(cohort)
    folders = [study.model_folder(cohort, name) for name in trained_models(steps, cohort)]
    if Step("shortcut_baselines", (cohort,)) in steps:
        folders += sorted((folder / "shortcuts").iterdir())
    samples, target = read_table(folder / "samples.parquet"), study.target(study.cohort(cohort))
    return {path.name: Scored.read(samples, path, target) for path in folders}
