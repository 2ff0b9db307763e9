"""The SIRS criteria outside the labels: which can be measured, and what a sample's own events show of them."""

from collections.abc import Collection

import polars as pl
from duckdb import DuckDBPyConnection

from pipelines.database import run_sql

CRITERIA = (("temperature",), ("heart_rate",), ("respiratory_rate", "paco2"), ("wbc", "bands"))
SIRS_VARIABLES = [variable for criterion in CRITERIA for variable in criterion]


def unmeasured_criteria(variables: Collection[str]) -> list[str]:
    return [" or ".join(criterion) for criterion in CRITERIA if not set(criterion) & set(variables)]


def criteria_met(connection: DuckDBPyConnection, settings: dict[str, float | bool]) -> pl.DataFrame:
    """For each of the `samples` that meets SIRS in its `streams`, the most criteria at once.

    That is from its `since` to its `prediction_time`. The connection's own `events` and `stays` are hidden after this.
    """
    files = ("cohorts/samples_as_stays.sql", "labels/eligibility.sql", "labels/no_suspicions.sql")
    run_sql(connection, *files, "labels/sirs_moments.sql", **settings)
    return connection.sql(
        "SELECT stay_id AS sample_id, max(criteria_met) AS criteria_met FROM sirs_moments GROUP BY ALL"
    ).pl()
