"""What a saved model knows of its training data, to which other files are held. Light to import."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Learnt:
    units: Mapping[str, str | None]
    """For each of its variables."""
    usual: Mapping[str, Sequence[float] | None]
    """A low, the middle and a high value of each variable that it saw; None for a Boolean one."""
    dated: frozenset[tuple[str, str | None, str]]
    """The rows of the warehouse's `dated_variables`."""
    genders: Sequence[str]

    @classmethod
    def of(cls, cohort: Mapping[str, Any]) -> "Learnt":
        """From a cohort.json."""
        return cls(
            {name: about["unit"] for name, about in cohort["variables"].items()},
            cohort.get("usual", {}),
            frozenset(map(tuple, cohort.get("dated", ()))),
            cohort.get("genders", ()),
        )
