"""A cohort's explained models to tests of whether their explanations tell the truth."""

from pave_model.data import Dataset
from pave_model.explain.faithfulness import assess_faithfulness
from pave_model.registry import MODELS
from pipelines.checks import columns_of
from pipelines.planning.step import Built, Step, Work


def build(work: Work, cohort: str) -> Built:
    study, settings, out = work.study, work.study.settings, work.out / "faithfulness"
    names = [name for name in MODELS if Step("shapley_values", (cohort, name)) in work.collected]
    folders = {name: study.model_folder(cohort, name) for name in names}
    data, samples = Dataset.read(study.cohort_folder(cohort)), settings.evaluation.shapley_samples
    tables = assess_faithfulness(folders, data, out, samples, settings.seed, settings.training.device)
    return Built({"rows": tables["faithfulness"].num_rows}, columns_of(out / "faithfulness.parquet"))
