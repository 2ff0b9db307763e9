"""What the sources share whose variables and tasks the user names in pave.toml. Light to import."""

import json
from typing import Annotated

from pydantic import Field, PositiveFloat

from pipelines.sources.base import Source

TASK_PATTERN = r"^[a-z][a-z0-9_]{0,63}$"
TaskName = Annotated[str, Field(pattern=TASK_PATTERN)]


class MappedSource(Source):
    variables: dict[str, str] = Field(default_factory=dict)
    """For a name in the files, the variable that it stands for. An empty one leaves its rows out."""
    units: dict[str, str | dict[str, PositiveFloat]] = Field(default_factory=dict)
    """For a name or a variable, the unit of its rows that state none, or a factor for each of its units."""


def toml(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
