"""Cohort keys, which are also partition keys and folder names."""

import re
from dataclasses import dataclass

from pipelines.errors import PaveError

OBSERVED_HOURS = 48

_HOURS = "[1-9][0-9]{0,3}"
_KEY = re.compile(
    rf"(?P<task>[a-z][a-z0-9_]{{0,63}})-(?P<hours>{_HOURS})h(?:-obs(?P<observed>{_HOURS})h)?",
)


@dataclass(frozen=True)
class CohortKey:
    text: str
    task: str
    hours: int
    """The hold-off."""
    observed_hours: int

    @classmethod
    def parse(cls, text: str) -> "CohortKey":
        match = _KEY.fullmatch(text)
        if match is None:
            raise PaveError(
                f"{text!r} is not a cohort key. Write a task and whole hours above zero, "
                "as in mortality-10h or sepsis2-6h-obs24h."
            )
        return cls(text, match["task"], int(match["hours"]), int(match["observed"] or OBSERVED_HOURS))
