"""Label the stays of a warehouse for one task.

A rule's SQL judges every stay, eligible or not, into the table `judged`: stay_id, outcome, onset,
onset_precise, its own audit columns, `unknown` (null, or why the outcome cannot be told) and
`never_control` (whether the stay bars its patient from being a control).
"""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from pipelines.database import connect
from pipelines.labels.rules import RULES, rule_settings
from pipelines.labels.settings import LabelSettings
from pipelines.resources import sql_text


@dataclass(frozen=True)
class Labels:
    table: pl.DataFrame
    """One row for each eligible stay with a known outcome, sorted by stay_id."""
    attrition: list[tuple[str, int, int]]
    """Each step in words, with the stays left and the stays dropped."""
    never_controls: pl.DataFrame
    """The subject_id of each patient who has the outcome in any stay, labelled or not."""


def build_labels(warehouse: Path, task: str, rule: str, settings: LabelSettings) -> Labels:
    variables: dict[str, object] = {"task": task, **rule_settings(rule, settings)}
    variables |= {alias: variables[name] for alias, name in RULES[rule].renamed.items()}
    with connect(warehouse) as connection:
        for name, value in variables.items():
            connection.execute(f"SET VARIABLE {name} = ?", [value])
        for name in RULES[rule].sql_files:
            connection.execute(sql_text(name))
        stays = connection.sql("FROM judged JOIN eligibility USING (stay_id) ORDER BY stay_id").pl()

    never_controls = stays.filter("never_control").select("subject_id").unique().sort("subject_id")
    attrition = [("ICU stays in the source", stays.height, 0)]
    for column, order, heading in (
        ("ineligible", "ineligible_step", "Left out"),
        ("unknown", "unknown", "Unknown outcome"),
    ):
        for reason in stays.sort(order, column)[column].drop_nulls().unique(maintain_order=True):
            left = stays.filter(pl.col(column).ne_missing(reason))
            attrition.append((f"{heading}: {reason}", left.height, stays.height - left.height))
            stays = left
    table = stays.drop("subject_id", "ineligible", "ineligible_step", "unknown", "never_control")
    return Labels(table, attrition, never_controls)
