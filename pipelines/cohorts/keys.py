"""Cohort keys, which are also partition keys and folder names."""

import re
from dataclasses import dataclass

from pipelines.errors import PaveError

OBSERVED_HOURS = 48

_TASK = "(?P<task>[a-z][a-z0-9_]{0,63})"
_HOURS = "[1-9][0-9]{0,3}"
_OBSERVED = f"(?:-obs(?P<observed>{_HOURS})h)?"
_FORMS = {
    "matched": f"{_TASK}-(?P<hours>{_HOURS})h{_OBSERVED}",
    "landmark": f"{_TASK}-at(?P<hours>{_HOURS})h(?:-within(?P<horizon>{_HOURS})h)?{_OBSERVED}",
    "forecast": f"{_TASK}-next(?P<hours>{_HOURS})h{_OBSERVED}",
    "windows": _TASK,
}


@dataclass(frozen=True)
class CohortKey:
    text: str
    sampler: str
    task: str
    """The outcome, or the variable that is forecast."""
    hours: int = 0
    """The hold-off, the landmark, or how far ahead the forecast looks."""
    horizon: int | None = None
    observed: int = OBSERVED_HOURS

    @classmethod
    def parse(cls, text: str) -> "CohortKey":
        for sampler, form in _FORMS.items():
            if match := re.fullmatch(form, text):
                parts = match.groupdict()
                return cls(text, sampler, parts.pop("task"), **{k: int(v) for k, v in parts.items() if v})
        raise malformed(text)

    @property
    def has_labels(self) -> bool:
        """Whether its outcome comes from labels/TASK.parquet."""
        return self.sampler in ("matched", "landmark")

    @property
    def sampler_module(self) -> str:
        return f"pipelines.cohorts.samplers.{self.sampler}"


def malformed(text: str) -> PaveError:
    return PaveError(
        f"{text!r} is not a cohort key. Write a task and whole hours above zero, as in mortality-10h, "
        "sepsis2-6h-obs24h, hospital_mortality-at48h, sepsis2-at12h-within24h or heart_rate-next1h."
    )
