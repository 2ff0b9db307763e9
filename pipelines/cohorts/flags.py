"""What was already known of a sample at its prediction time: for leaving out and stratifying, never an input."""

import polars as pl
from duckdb import DuckDBPyConnection

from pipelines.cohorts.attrition import Attrition
from pipelines.cohorts.streams import register_windows
from pipelines.resources import sql_text

DEATH_RULES = ("mortality", "hospital_mortality")
LABEL_FLAGS = {"infection_suspected": "first_suspicion", "sirs_met": "first_sirs"}


def apply_flags(
    connection: DuckDBPyConnection,
    samples: pl.DataFrame,
    labels: pl.DataFrame,
    rule: str,
    attrition: Attrition,
) -> pl.DataFrame:
    """Add the flags, and leave out deaths and survivals that follow a decision to withdraw care."""
    register_windows(connection, samples, observed_hours=0)
    statuses = connection.sql(sql_text("cohorts/latest_code_status.sql")).pl()
    samples = samples.join(statuses, on="sample_id", how="left")
    if rule in DEATH_RULES:
        treated = samples.filter(pl.col("status").ne_missing("comfort_measures"))
        samples = attrition.record("Not on comfort measures at the prediction time", treated)
    limited = pl.col("status").is_in(["do_not_resuscitate", "comfort_measures"])
    samples = samples.with_columns(do_not_resuscitate=limited.fill_null(False)).drop("status")
    if rule == "sepsis2":
        samples = samples.join(labels.select("stay_id", *LABEL_FLAGS.values()), on="stay_id", how="left")
        samples = samples.with_columns(
            (pl.col(first) <= pl.col("prediction_time")).fill_null(False).alias(flag)
            for flag, first in LABEL_FLAGS.items()
        ).drop(*LABEL_FLAGS.values())
    return samples.sort("sample_id")
