"""External validation: the same cohort, built from other files and scored by a saved model."""

import os
from dataclasses import dataclass, replace

import polars as pl

from pave_model.crossval import score_table
from pave_model.data import Dataset
from pave_model.evaluation.comparison import Comparison
from pave_model.evaluation.scored import Scored
from pipelines.cohorts.settings import Inputs
from pipelines.database import connect
from pipelines.errors import PaveError
from pipelines.files import read_table
from pipelines.planning.execution import execute
from pipelines.planning.graph import wanted_steps
from pipelines.planning.planner import Planner
from pipelines.planning.step import Step
from pipelines.scoring.other_files import compare, other_source, study_of
from pipelines.scoring.saved import SavedModel
from pipelines.study import Study


@dataclass(frozen=True)
class Validation:
    metrics: pl.DataFrame
    attrition: pl.DataFrame
    notes: list[str]


def validate(
    study: Study, cohort: str, model: str, data: str | os.PathLike[str], kind: str | None = None
) -> Validation:
    saved = SavedModel.open(study, cohort, model)
    if saved.patients is None:
        raise PaveError(
            f"{saved.notes[-1]} Its training patients cannot be told from others. Run the study again."
        )
    with study_of(
        study, other_source(study, data, kind).for_model(saved.learnt, with_outcomes=True)
    ) as other:
        steps = wanted_steps(
            replace(other, settings=other.settings.model_copy(update={"models": ()})),
            [cohort],
            until="streams",
        )
        execute(Planner(other), Step("warehouse"))
        with connect(other.warehouse) as connection:
            if seen := saved.training_patients(connection)["patient"].n_unique():
                raise PaveError(
                    f"{other.source.path} holds {seen:,} of the patients that the model was trained on, told by "
                    "their ids or by their measurements, so it cannot validate it. "
                    "Name a folder with other patients only."
                )
            notes = compare(connection, saved.learnt, other.source.path)
            measured = connection.sql("FROM variables").pl()["variable"]
        shared = tuple(name for name in saved.cohort["variables"] if name in measured)
        fair = tuple(name for name in study.settings.inputs.fair if name in shared)
        inputs = Inputs(variables={saved.key.task: shared}, fair=fair)
        planner = Planner(replace(other, settings=other.settings.model_copy(update={"inputs": inputs})))
        for step in steps:
            execute(planner, step)
        folder = other.cohort_folder(cohort)
        samples, attrition = read_table(folder / "samples.parquet"), read_table(folder / "attrition.csv")
        if samples.is_empty():
            last = attrition.filter(pl.col("left") == 0)["step"][0]
            raise PaveError(
                f"{other.source.path} gives no samples for {cohort}: none is left after the step {last!r}."
            )
        dataset = Dataset.read(folder)
    scored = Scored.of(samples.to_arrow(), score_table(dataset, 0, saved.ensemble.predict(dataset)))
    comparison = Comparison(
        {model: scored}, dataset.target, study.settings.evaluation.bootstrap, study.settings.seed
    )
    notes += ["These files are SYNTHETIC."] if other.source.is_synthetic else []
    return Validation(pl.DataFrame(comparison.metrics()).drop("sd"), attrition, saved.notes + notes)
