"""The default training settings of PAVE+. Imports nothing heavy."""

from typing import Any

DEFAULTS: dict[str, Any] = {"width": 256}  # the components that may form pairs
