"""The [matching] and [inputs] tables of pave.toml."""

from typing import Any, Self

from pydantic import Field, model_validator

from pipelines.section import Section


class Matching(Section):
    controls: int = Field(3, ge=1, le=100)
    min_controls: int = Field(3, ge=1)
    age_caliper: int = Field(0, ge=0)
    also_on: tuple[str, ...] = ("site",)
    min_history_hours: float = Field(4, ge=0, le=10_000)

    @model_validator(mode="before")
    @classmethod
    def _ask_for_whole_sets_by_default(cls, values: Any) -> Any:
        if isinstance(values, dict) and "controls" in values:
            return {"min_controls": values["controls"], **values}
        return values

    @model_validator(mode="after")
    def _minimum_is_within_reach(self) -> Self:
        if self.min_controls > self.controls:
            raise ValueError(f"min_controls ({self.min_controls}) is above controls ({self.controls})")
        return self


class Inputs(Section):
    variables: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    """For each task, the variables that its models see, in place of the source's default."""
