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
    explains: tuple[str, ...] = ()  # of "importances", "events" and "attention"; see `interface`
    unshared: tuple[str, ...] = ()  # settings that mean something else to it than to the other models


_BINARY = ("binary",)
_ANY = ("binary", "multiclass", "regression")
_PAVE = {"epochs": 50, "patience": None, "batch_size": 64, "learning_rate": 1e-4, "width": 512}
_PLUS = {"width": 256}  # the components that may form pairs
_BINNED = {**_PAVE, "patience": 8, "learning_rate": 5e-4, "bins": 48}
_QXAI = {"epochs": 100, "patience": 10, "batch_size": 64, "learning_rate": 1e-3}


def _network(
    module: str,
    title: str,
    targets: tuple[str, ...],
    defaults: Mapping[str, Any],
    explains: tuple[str, ...] = (),
    has_patterns: bool = False,
) -> ModelInfo:
    return ModelInfo(f"pave_model.{module}", title, targets, has_patterns, True, defaults, explains)


def _tabular(module: str, title: str, targets: tuple[str, ...], explains: tuple[str, ...] = ()) -> ModelInfo:
    return ModelInfo(f"pave_model.tabular.{module}", title, targets, False, False, {}, explains)


MODELS: dict[str, ModelInfo] = {
    "pave": _network("pave.model", "PAVE", _BINARY, _PAVE, has_patterns=True),
    "pave_plus": ModelInfo(
        "pave_model.plus.model", "PAVE+", _BINARY, True, False, _PLUS, unshared=("width",)
    ),
    "pave_no_time": _network("pave.no_time", "PAVE without time", _BINARY, _PAVE, has_patterns=True),
    "pave_no_value": _network(
        "pave.no_value", "PAVE without value embedding", _BINARY, {**_PAVE, "bins": 48}
    ),
    "lr": _tabular("lr", "Logistic regression", _BINARY),
    "rf": _tabular("rf", "Random forest", _ANY, ("importances",)),
    "svm": _tabular("svm", "Support vector machine", _BINARY),
    "lightgbm": _tabular("boosting", "LightGBM", _ANY, ("importances",)),
    "gru": _network("binned.gru", "GRU", _ANY, _BINNED),
    "lstm": _network("binned.lstm", "LSTM", _ANY, _BINNED),
    "retain": _network("binned.retain", "RETAIN", _BINARY, _BINNED, ("events",)),
    "ifm": _network("binned.ifm", "IFM", _ANY, _BINNED),
    "ann": _network("tabular.ann", "ANN", _ANY, {**_QXAI, "width": 128}),
    "bilstm_attention": _network(
        "binned.bilstm", "BiLSTM with attention", _ANY, {**_QXAI, "width": 64, "bins": 48}, ("attention",)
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
