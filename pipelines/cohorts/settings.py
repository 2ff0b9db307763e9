"""The [matching], [sampling] and [inputs] tables of pave.toml."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from pipelines.section import Section


class Matching(Section):
    controls: int = Field(3, ge=1, le=100)
    min_controls: int = Field(3, ge=1)
    age_caliper: int = Field(0, ge=0)
    also_on: tuple[str, ...] = ("site",)
    min_history_hours: float = Field(4, ge=0, le=10_000)
    risk_set: bool = False
    """Whether a control need only be free of the outcome through its index time."""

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


class Sampling(Section):
    forecasts_per_stay: int = Field(3, ge=1)
    split: Literal["subject", "rows"] = "subject"
    """For windows of a recording. "rows" puts neighbouring windows on both sides, as the QXAI paper did."""


class Inputs(Section):
    variables: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    """For each task, the variables that its models see, in place of the source's default."""
    leave_out: tuple[str, ...] = ()
    fair: tuple[str, ...] = ()
    """Variables that may stay inputs although their presence alone tells cases from controls."""
