"""The models, by name: the one place where a model is added. Imports nothing heavy."""

from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any

from pave_model.errors import ModelError
from pave_model.settings import Training

if TYPE_CHECKING:
    from pave_model.interface import Model


@dataclass(frozen=True)
class ModelInfo:
    module: str  # its `MODEL` is a subclass of `pave_model.interface.Model`
    title: str
    targets: tuple[str, ...]  # of "binary", "multiclass" and "regression"
    has_patterns: bool
    uses_gpu: bool
    defaults: Mapping[str, Any]  # every `Training` field that the model reads, with its default


MODELS: dict[str, ModelInfo] = {
    "pave": ModelInfo(
        module="pave_model.pave.model",
        title="PAVE",
        targets=("binary",),
        has_patterns=True,
        uses_gpu=True,
        defaults={
            "epochs": 50,
            "patience": None,
            "batch_size": 64,
            "learning_rate": 1e-4,
            "width": 512,
        },
    ),
}


def model_info(name: str) -> ModelInfo:
    if name not in MODELS:
        raise ModelError(f"There is no model named {name!r}; the models are {', '.join(MODELS)}.")
    return MODELS[name]


def model_class(name: str) -> "type[Model]":
    model: type[Model] = import_module(model_info(name).module).MODEL
    return model


def effective_settings(name: str, training: Training) -> dict[str, Any]:
    """The settings that affect this model's results, with its defaults filled in."""
    settings: dict[str, Any] = {"folds": training.folds, "rounds": training.rounds or training.folds}
    for field, default in model_info(name).defaults.items():
        chosen = getattr(training, field)
        settings[field] = default if chosen is None else chosen
    return settings
