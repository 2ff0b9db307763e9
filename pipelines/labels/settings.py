"""The [labels] table of pave.toml: thresholds and durations."""

from typing import Annotated

from pydantic import Field

from pipelines.section import Section

Hours = Annotated[float, Field(ge=0, le=24 * 365)]
Limit = Annotated[float, Field(ge=0)]


class LabelSettings(Section):
    min_age: int = Field(18, ge=0, le=90)

    death_after_exit_hours: Hours = 2
    heart_rate_after_death_hours: Hours = 1

    min_criteria: int = Field(2, ge=1, le=4)
    fever_above: Limit = 38
    sirs_cold_below: Limit = 35
    sepsis2_cold_below: Limit = 36
    heart_rate_above: Limit = 90
    respiratory_rate_above: Limit = 20
    paco2_below: Limit = 32
    wbc_above: Limit = 12
    wbc_below: Limit = 4
    bands_above: Limit = 10
    rates_valid_hours: Hours = 2
    temperature_valid_hours: Hours = 8
    paco2_valid_hours: Hours = 8
    blood_count_valid_hours: Hours = 24

    antibiotic_before_culture_hours: Hours = 24
    antibiotic_after_culture_hours: Hours = 72
    sirs_after_suspicion_hours: Hours = 24
    suspicion_before_entry_hours: Hours = 24
    precise_onsets_only: bool = False
