"""The [evaluation] table of pave.toml."""

from pydantic import Field

from pipelines.section import Section


class Evaluation(Section):
    bootstrap: int = Field(1000, ge=20, le=100_000)
    shapley_samples: int = Field(200, ge=1)
    replay_stays: int = Field(400, ge=2)
    alert_window_hours: float = Field(24, gt=0, le=10_000)
    snooze_hours: float = Field(6, ge=0, le=10_000)
