"""What the sources share whose variables and tasks the user names in pave.toml. Light to import."""

from typing import Annotated, ClassVar

from pydantic import Field, PositiveFloat

from pipelines.sources.base import Source

TASK_PATTERN = r"^[a-z][a-z0-9_]{0,63}$"
TaskName = Annotated[str, Field(pattern=TASK_PATTERN)]


class MappedSource(Source):
    variables: dict[str, str] = Field(default_factory=dict)
    """For a name in the files, the variable that it stands for. An empty one leaves its rows out."""
    units: dict[str, str | dict[str, PositiveFloat]] = Field(default_factory=dict)
    """For a name or a variable, the unit of its rows that state none, or a factor for each of its units."""

    keeps_units_apart: ClassVar[bool] = False
    """Whether a name whose units cannot be converted becomes several variables, in place of an error."""
