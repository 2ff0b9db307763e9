"""The [labels] table of pave.toml: thresholds and durations."""

from pipelines.section import Section


class LabelSettings(Section):
    min_age: int = 18
