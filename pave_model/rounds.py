"""The saved rounds of a cross-validation: `rounds/<run>/` in a model's folder."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from pave_model.data import Dataset
from pave_model.errors import ModelError
from pave_model.files import published, read_document, write_document
from pave_model.interface import Model, require_known_variable
from pave_model.registry import model_class


@dataclass(frozen=True)
class Round:
    run: int
    model: Model
    recipe: dict[str, Any]  # what it was trained from: the model's name, settings, seed, data hash
    validation_folds: list[int]
    test_folds: list[int]


@dataclass(frozen=True)
class Ensemble:
    """The rounds' models as one, for patients who were in none of the folds."""

    rounds: list[Round]

    def predict(self, data: Dataset) -> np.ndarray:
        """The mean of the rounds' scores, in the order of `data`."""
        require_known_variable((each.model for each in self.rounds), data)
        return self.scores(data)

    def scores(self, data: Dataset) -> np.ndarray:
        """The same, for a caller that deals with samples in which nothing is known."""
        return np.mean([each.model.predict(each.model.known(data)) for each in self.rounds], axis=0)


def saved_rounds(folder: Path) -> dict[int, Path]:
    paths = (folder / "rounds").glob("*")
    return dict(sorted((int(path.name), path) for path in paths if path.name.isdecimal()))


def save_round(folder: Path, trained: Round) -> None:
    with published(folder / "rounds" / str(trained.run)) as partial:
        partial.mkdir()
        trained.model.save(partial)
        folds = {"validation_folds": trained.validation_folds, "test_folds": trained.test_folds}
        write_document(partial / "round.json", {"recipe": trained.recipe, **folds})


def read_recipe(path: Path) -> dict[str, Any]:
    """A saved round's recipe, without loading its model."""
    recipe: dict[str, Any] = read_document(path / "round.json")["recipe"]
    return recipe


def load_round(path: Path, device: str = "auto") -> Round:
    saved = read_document(path / "round.json")
    model = model_class(saved["recipe"]["model"]).load(path, device)
    return Round(int(path.name), model, saved["recipe"], saved["validation_folds"], saved["test_folds"])


def load_rounds(folder: str | Path, device: str = "auto") -> list[Round]:
    """The rounds saved in a model's folder, in order."""
    paths = saved_rounds(Path(folder))
    if not paths:
        raise ModelError(f"There is no trained model in {folder}.")
    metrics = Path(folder) / "metrics.json"
    trained = (
        [each["run"] for each in read_document(metrics)["rounds"]] if metrics.exists() else range(max(paths))
    )
    if missing := [f"rounds/{run}" for run in trained if run not in paths]:
        raise ModelError(
            f"The model in {folder} is incomplete: {', '.join(missing)} is missing. Restore it, or train again."
        )
    return [load_round(path, device) for path in paths.values()]


def load(folder: str | Path, device: str = "auto") -> Ensemble:
    """The model that `cross_validate` saved in this folder."""
    return Ensemble(load_rounds(folder, device))
