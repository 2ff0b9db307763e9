"""Risk models on event streams, with their training, metrics and explanations.

Names are imported on first use, so that reading settings never waits for torch.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "Dataset": "pave_model.data",
    "MODELS": "pave_model.registry",
    "ModelError": "pave_model.errors",
    "TooFewSamples": "pave_model.errors",
    "Training": "pave_model.settings",
    "assess_faithfulness": "pave_model.explain.faithfulness",
    "cross_validate": "pave_model.crossval",
    "explain_group": "pave_model.explain.shapley",
    "explain_patterns": "pave_model.patterns",
    "explain_record": "pave_model.explain.shapley",
    "explain_shapley": "pave_model.explain.shapley",
    "load": "pave_model.rounds",
    "load_rounds": "pave_model.rounds",
}

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'pave_model' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
