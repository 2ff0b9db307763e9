"""Label the stays of a warehouse for one task.

A rule's SQL judges every stay, eligible or not, into the table `judged`: stay_id, outcome, onset,
onset_precise, its own audit columns, `unknown` (null, or why the outcome cannot be told) and
`never_control` (whether the stay bars its patient from being a control).
"""

from dataclasses import dataclass
from pathlib import Path

import polars as pl
from duckdb import DuckDBPyConnection

from pipelines.cohorts.attrition import Attrition
from pipelines.database import connect, run_sql
from pipelines.errors import RefusedError
from pipelines.labels.rules import RULES, sql_variables
from pipelines.labels.settings import LabelSettings
from pipelines.labels.sirs import CRITERIA, unmeasured_criteria
from pipelines.progress import console
from pipelines.warehouse.needs import require_recorded


@dataclass(frozen=True)
class Labels:
    table: pl.DataFrame
    """One row for each eligible stay with a known outcome, sorted by stay_id."""
    attrition: Attrition
    never_controls: pl.DataFrame
    """The subject_id of each patient who has the outcome in any stay, labelled or not."""


def build_labels(warehouse: Path, task: str, rule: str, settings: LabelSettings) -> Labels:
    with connect(warehouse) as connection:
        _require_evidence(connection, task, rule, settings)
        run_sql(connection, *RULES[rule].sql_files, task=task, **sql_variables(rule, settings))
        stays = connection.sql("FROM judged JOIN eligibility USING (stay_id) ORDER BY stay_id").pl()

    never_controls = stays.filter("never_control").select("subject_id").unique().sort("subject_id")
    attrition = Attrition()
    stays = attrition.record_reasons("Unknown outcome", attrition.record_eligibility(stays), "unknown")
    table = stays.drop("subject_id", "ineligible", "ineligible_step", "unknown", "never_control")
    return Labels(table, attrition, never_controls)


def _require_evidence(connection: DuckDBPyConnection, task: str, rule: str, settings: LabelSettings) -> None:
    """Refuse a task that the source could only ever label as negative."""
    require_recorded(connection, task, "charts", f"outcome {task}", *RULES[rule].needs)
    if "min_criteria" not in RULES[rule].settings:
        return
    lacking = unmeasured_criteria(
        [name for (name,) in connection.sql("SELECT variable FROM variables").fetchall()]
    )
    if len(CRITERIA) - len(lacking) < settings.min_criteria:
        raise RefusedError(
            f"{task} needs {settings.min_criteria} of the four SIRS criteria, but the source never measures "
            f"{', '.join(lacking)}. If its files call them otherwise, map the names under [source.variables]."
        )
    if lacking:
        console.print(
            f"{task} rests on fewer than four SIRS criteria: the source never measures {', '.join(lacking)}."
        )
