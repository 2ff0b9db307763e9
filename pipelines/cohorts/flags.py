"""What was already known of a sample at its prediction time: for leaving out and stratifying, never an input."""

import polars as pl
from duckdb import DuckDBPyConnection

from pipelines.cohorts.attrition import Attrition
from pipelines.cohorts.streams import hold_streams, register_windows
from pipelines.labels.rules import sql_variables
from pipelines.labels.settings import LabelSettings
from pipelines.labels.sirs import SIRS_VARIABLES, criteria_met
from pipelines.resources import sql_text
from pipelines.warehouse.needs import not_recorded

DEATH_RULES = ("mortality", "hospital_mortality")
WHOLE_STAY_HOURS = 24 * 365 * 100


def apply_code_status(
    connection: DuckDBPyConnection, samples: pl.DataFrame, rule: str, attrition: Attrition
) -> pl.DataFrame:
    """Add `do_not_resuscitate`, and leave out deaths and survivals that follow a decision to withdraw care."""
    register_windows(connection, samples, observed_hours=0)
    statuses = connection.sql(sql_text("cohorts/latest_code_status.sql")).pl()
    samples = samples.join(statuses, on="sample_id", how="left")
    if rule in DEATH_RULES:
        step = "Not on comfort measures at the prediction time"
        step += " (code status is not recorded)" * bool(unrecorded_flags(connection))
        samples = attrition.record(step, samples.filter(pl.col("status").ne_missing("comfort_measures")))
    limited = pl.col("status").is_in(["do_not_resuscitate", "comfort_measures"])
    return samples.with_columns(do_not_resuscitate=limited.fill_null(False)).drop("status").sort("sample_id")


def unrecorded_flags(connection: DuckDBPyConnection) -> list[str]:
    """The flags that are false only because the source could not say otherwise."""
    return ["do_not_resuscitate"] if "code status" in not_recorded(connection) else []


def add_sepsis_flags(
    connection: DuckDBPyConnection, samples: pl.DataFrame, labels: pl.DataFrame, settings: LabelSettings
) -> pl.DataFrame:
    """The labels may look ahead, to a late result or a later antibiotic. These flags may not."""
    register_windows(connection, samples, observed_hours=0)
    pending = connection.sql(
        sql_text("cohorts/pending_results.sql"), params={"variables": SIRS_VARIABLES}
    ).pl()
    known = samples.join(labels.select("stay_id", "suspicion_known", "first_sirs"), on="stay_id", how="left")
    now, first_sirs = pl.col("prediction_time"), pl.col("first_sirs")
    # Up to the first result that is still pending, the labels saw just what the ward did.
    known = known.join(pending, on="sample_id", how="left").with_columns(
        infection_suspected=(pl.col("suspicion_known") <= now).fill_null(False),
        sirs_met=(first_sirs <= now).fill_null(False)
        & (first_sirs < pl.col("pending_since")).fill_null(True),
    )
    unsettled = known.filter(~pl.col("sirs_met"), pl.col("pending_since").is_not_null())
    with connection.cursor() as apart:
        apart.execute("USE warehouse")
        hold_streams(apart, unsettled, WHOLE_STAY_HOURS, SIRS_VARIABLES)
        apart.register("samples", unsettled.with_columns(since="intime").to_arrow())
        met = criteria_met(apart, sql_variables("sepsis2", settings))["sample_id"]
    sirs_met = pl.col("sirs_met") | pl.col("sample_id").is_in(met.implode())
    return known.select(*samples.columns, "infection_suspected", sirs_met).sort("sample_id")
