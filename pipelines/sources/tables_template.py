"""The part of a new pave.toml that describes a hospital's own tables."""

from collections.abc import Mapping
from typing import Any

from pipelines.errors import toml

TEMPLATE = """\
{source}
# Files and columns with the usual names need no mapping. See docs/own-data.md.
[source.stays]
{stays}
[[source.events]]  # repeat this table for more files
{events}
[source.variables]  # your name = a built-in variable; names that are not mapped stay variables of their own
# HR = "heart_rate"
# "Bed number" = ""  # left out

[source.units]  # for rows that state no unit
# creatinine = "umol/L"

[source.outcomes]
{outcomes}
[source.outcomes.tasks]  # sirs, from the measurements, is always there
{tasks}"""
EXAMPLES = {
    "source": {"ignore": '["old/*"]  # files that are not to be read'},
    "stays": {
        "file": '"stays.csv"  # CSV, Excel or Parquet; a folder, a pattern or a list',
        "columns": '{ stay_id = "Encounter", subject_id = "Patient", intime = "Admitted", outtime = "Discharged" }',
        "extra": '["ward"]  # more columns, for [matching] also_on',
        "ignore": '["comment"]',
    },
    "events": {
        "file": '"events.csv"',
        "columns": '{ stay_id = "Encounter", time = "Taken", available_time = "Reported", variable = "Test" }',
        "time_unit": '"minutes"  # if its times are numbers that count from ICU entry',
        "ignore": '["comment"]',
    },
    "outcomes": {
        "file": '"outcomes.csv"',
        "columns": '{ stay_id = "Encounter", task = "Diagnosis", onset = "Began" }',
        "ignore": '["comment"]',
    },
}
EXAMPLE_TASKS = """\
# sepsis = { timed = true }                            # serves sepsis-6h and sepsis-at24h
# readmission = { timed = false }                      # serves readmission-at24h
# aki = { file = "stays.csv", columns.onset = "aki_time" }
"""


def settings_text(settings: Mapping[str, Any]) -> str:
    """Each setting that is chosen, and an example of each that is not."""
    chosen = {**settings, "source": settings}
    parts = {
        table: "".join(
            f"{key} = {_inline(chosen[table][key])}\n" if key in chosen[table] else f"# {key} = {example}\n"
            for key, example in examples.items()
        )
        for table, examples in EXAMPLES.items()
    }
    tasks = "".join(f"{name} = {_inline(task)}\n" for name, task in settings["outcomes"]["tasks"].items())
    return TEMPLATE.format(**parts, tasks=tasks or EXAMPLE_TASKS)


def _inline(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {toml(each)}" for key, each in value.items()) + " }"
    return toml(value)
