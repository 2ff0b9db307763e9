"""The default training settings of PAVE+. Imports nothing heavy."""

from typing import Any

DEFAULTS: dict[str, Any] = {
    "epochs": 50,
    "patience": None,
    "batch_size": 64,
    "learning_rate": 1e-4,
    "width": 512,
}
