"""pave.toml, read strictly."""

import dataclasses
import tomllib
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, SerializeAsAny, ValidationError, field_validator

from pave_model.registry import MODELS
from pave_model.settings import Training
from pipelines.cohorts.settings import Inputs, Matching, Sampling
from pipelines.errors import PaveError
from pipelines.evaluation.settings import Evaluation
from pipelines.labels.settings import LabelSettings
from pipelines.orchestration.settings import Schedule, Workers
from pipelines.section import Section, refuse_unknown_keys
from pipelines.sources import source_class
from pipelines.sources.base import Source


class ModelTraining(Section):
    """A [model.NAME] table: where one model departs from [training]. The folds are the same for all."""

    epochs: int | None = Field(None, ge=1)
    patience: int | None = Field(None, ge=1)
    batch_size: int | None = Field(None, ge=1)
    learning_rate: float | None = Field(None, gt=0)
    width: int | None = Field(None, ge=2)
    bins: int | None = Field(None, ge=1)


class Settings(Section):
    format: Literal[1] = 1
    cohorts: tuple[str, ...] | None = None
    models: tuple[str, ...] | None = None
    seed: int = Field(0, ge=0, lt=2**31)
    concepts: Path | None = None
    source: SerializeAsAny[Source]
    labels: LabelSettings = LabelSettings()
    matching: Matching = Matching()
    sampling: Sampling = Sampling()
    inputs: Inputs = Inputs()
    evaluation: Evaluation = Evaluation()
    training: Training = Training()
    model: dict[str, ModelTraining] = Field(default_factory=dict)
    schedule: Schedule | None = None
    workers: Workers | None = None

    @field_validator("source", mode="before")
    @classmethod
    def _read_as_its_kind(cls, values: Any) -> Any:
        if isinstance(values, dict) and isinstance(values.get("kind"), str):
            return source_class(values["kind"]).model_validate(values)
        raise ValueError('needs a kind, such as kind = "mimic3", and a path')

    @field_validator("training", mode="before")
    @classmethod
    def _name_the_nearest_training_key(cls, values: Any) -> Any:
        return refuse_unknown_keys(values, [field.name for field in dataclasses.fields(Training)])

    def training_of(self, model: str) -> Training:
        own = self.model.get(model, ModelTraining())
        unshared: dict[str, Any] = dict.fromkeys(MODELS[model].unshared)
        return dataclasses.replace(self.training, **(unshared | own.model_dump(exclude_none=True)))


def read_settings(path: Path) -> Settings:
    try:
        return Settings.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except ValidationError as error:
        problem = error.errors()[0]
        place = ".".join(map(str, problem["loc"]))
        cause = problem["msg"].removeprefix("Value error, ")
        raise PaveError(f"{path}: {place + ': ' if place else ''}{cause}") from error
    except (tomllib.TOMLDecodeError, UnicodeDecodeError, PaveError) as error:
        raise PaveError(f"{path}: {error}") from error
