"""A study's saved model, and other files made ready for it."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from pave_model.files import read_document
from pave_model.rounds import Ensemble, load
from pipelines.cohorts.keys import CohortKey
from pipelines.errors import PaveError
from pipelines.planning.planner import Planner
from pipelines.planning.step import Step
from pipelines.sources import source_class
from pipelines.study import Study, check_model, protect

NAMED = 10


@dataclass(frozen=True)
class SavedModel:
    key: CohortKey
    cohort: dict[str, Any]
    """The cohort.json that it was trained on."""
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
        notes = ["The model was trained on SYNTHETIC data."] if description["synthetic"] else []
        with suppress(PaveError):  # A saved model is of use even when its source files are gone.
            state = Planner(study).state(Step("trained_model", (cohort, model)))
            if state.kind != "fresh":
                notes.append(f"The model is {state.kind} ({state.reason}), and is used as it was saved.")
        return cls(key, description, load(folder, study.settings.training.device), notes)

    def compare_variables(self, variables: pl.DataFrame, data: Path) -> list[str]:
        """Notes on how the `variables` of other files differ from the model's."""
        known, units = self.cohort["variables"], dict(variables.select("variable", "unit").rows())
        if not known.keys() & units.keys():
            raise PaveError(f"{data} has none of the model's variables ({_listed(known)}).")
        for name in sorted(known.keys() & units.keys()):
            if known[name]["unit"] and units[name] and known[name]["unit"] != units[name]:
                raise PaveError(
                    f"{data} has {name} in {units[name]}, but the model learnt it in {known[name]['unit']}."
                )
        differences = {
            "Ignored, since the model does not use them": units.keys() - known.keys(),
            "Used by the model, but never measured in these files": known.keys() - units.keys(),
        }
        return [f"{what}: {_listed(names)}." for what, names in differences.items() if names]


def _listed(names: Any) -> str:
    names = sorted(names)
    return ", ".join(names[:NAMED]) + (f" and {len(names) - NAMED:,} more" if len(names) > NAMED else "")


@contextmanager
def study_of(
    study: Study, data: str | os.PathLike[str], kind: str | None, with_outcomes: bool
) -> Iterator[Study]:
    """A passing study with the same settings and other files. It lies inside `study`, as it holds patient data."""
    path, source = Path(data).expanduser().resolve(), study.settings.source
    if kind not in (None, source.kind):
        source = source_class(kind)(kind=kind, path=path)
    source = source.model_copy(update={"path": path, "with_outcomes": with_outcomes})
    settings = study.settings.model_copy(update={"source": source, "concepts": study.concepts_file})
    protect(study.folder)
    with tempfile.TemporaryDirectory(dir=study.folder, prefix=".scoring-") as folder:
        yield Study(Path(folder), settings)
