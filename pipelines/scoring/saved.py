"""A study's saved model, with what it knows of its training data."""

from dataclasses import dataclass
from typing import Any

import polars as pl
from duckdb import DuckDBPyConnection

from pave_model.files import read_document
from pave_model.rounds import Ensemble, load
from pipelines.cohorts.keys import CohortKey
from pipelines.cohorts.patients import PATIENTS_FILE, patients_of, recognised
from pipelines.errors import PaveError
from pipelines.files import read_table
from pipelines.planning.planner import Planner, PlannerWithoutSource
from pipelines.planning.step import Step
from pipelines.scoring.migration import from_cohort_files
from pipelines.sources.learnt import Learnt
from pipelines.study import Study, check_model


@dataclass(frozen=True)
class SavedModel:
    key: CohortKey
    cohort: dict[str, Any]
    """The cohort.json that it was trained on."""
    patients: pl.DataFrame | None
    """Those that it was trained on, unless the record of them is lost."""
    ensemble: Ensemble
    notes: list[str]
    """What its user should know."""

    @classmethod
    def open(cls, study: Study, cohort: str, model: str) -> "SavedModel":
        key = CohortKey.parse(cohort)
        check_model(model)
        folder = study.model_folder(cohort, model)
        if not (folder / "cohort.json").exists():
            raise PaveError(
                f"{model} has not been trained on {cohort}. Run: pave run STUDY --cohort {cohort} --model {model}"
            )
        description = read_document(folder / "cohort.json")
        if (folder / PATIENTS_FILE).exists():
            patients: pl.DataFrame | None = read_table(folder / PATIENTS_FILE)
        else:
            inputs, patients = from_cohort_files(study, cohort)
            description = inputs | description
        notes = ["The model was trained on SYNTHETIC data."] if description["synthetic"] else []
        notes += _staleness(study, Step("trained_model", (cohort, model)))
        if patients is None:
            notes.append(
                f"The model is incomplete: {folder / PATIENTS_FILE} is missing, and so is its cohort."
            )
        return cls(key, description, patients, load(folder, study.settings.training.device), notes)

    @property
    def learnt(self) -> Learnt:
        return Learnt.of(self.cohort)

    def training_patients(self, connection: DuckDBPyConnection) -> pl.DataFrame:
        """The `stay_id` and `patient` of the warehouse's stays whose patient the model was trained on."""
        new = patients_of(connection, connection.sql("FROM stays").pl(), self.cohort["variables"])
        return new.clear() if self.patients is None else recognised(new, self.patients)


def _staleness(study: Study, step: Step) -> list[str]:
    notes = []
    try:
        state = Planner(study).state(step)
    except PaveError as error:
        state = PlannerWithoutSource(study).extra_state(step)
        notes.append(f"Whether the model's own source has changed cannot be told: {error}")
    if state.kind != "fresh":
        notes.append(f"The model is {state.kind} ({state.reason}), and is used as it was saved.")
    return notes
