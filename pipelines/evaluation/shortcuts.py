"""The shortcut baselines of a cohort. A model that does not beat them has learnt little of the patient."""

from collections.abc import Iterator

import duckdb
import numpy as np
import polars as pl
import pyarrow.parquet as pq

from pave_model.data import Dataset
from pave_model.evaluation.shortcuts import demographics, measurement_counts
from pipelines.evaluation.shortcut_names import LAST_VALUE
from pipelines.labels.rules import RULES, rule_settings
from pipelines.resources import sql_text
from pipelines.study import Study

SIRS_VARIABLES = ["temperature", "heart_rate", "respiratory_rate", "paco2", "wbc", "bands"]


def shortcut_features(
    study: Study, cohort: str, samples: pl.DataFrame, data: Dataset
) -> Iterator[tuple[str, np.ndarray]]:
    """Each shortcut that applies, with its features in the order of `samples`."""
    elapsed = (samples["prediction_time"] - samples["intime"]).dt.total_seconds().to_numpy() / 3600
    yield "demographics_and_time", demographics(data, elapsed)
    yield "measurement_counts", measurement_counts(data)
    if data.target == "binary" and set(SIRS_VARIABLES) & set(data.variables):
        yield "sirs_count", sirs_counts(study, cohort, samples)[:, None]
    for name in ("infection_suspected", LAST_VALUE):
        if name in samples.columns:
            yield name, samples.select(name).cast(pl.Float64).to_numpy()


def sirs_counts(study: Study, cohort: str, samples: pl.DataFrame) -> np.ndarray:
    with (study.cohort_folder(cohort) / "events.parquet").open("rb") as file:
        streams = pq.read_table(file, filters=[("variable", "in", SIRS_VARIABLES)])
    settings = rule_settings("sirs", study.settings.labels) | {"min_criteria": 0}
    settings |= {alias: settings[name] for alias, name in RULES["sirs"].renamed.items()}
    # No folder to spill into: patient data stays in the study.
    with duckdb.connect(config={"temp_directory": ""}) as connection:
        connection.register("streams", streams)
        connection.register("samples", samples.to_arrow())
        for name, value in settings.items():
            connection.execute(f"SET VARIABLE {name} = ?", [value])
        for name in (
            "cohorts/sirs_count.sql",
            "labels/eligibility.sql",
            "labels/no_suspicions.sql",
            "labels/sirs_moments.sql",
        ):
            connection.execute(sql_text(name))
        counts = connection.sql("SELECT stay_id::BIGINT AS sample_id, criteria_met FROM sirs_moments").pl()
    return samples.join(counts, on="sample_id", how="left", maintain_order="left")["criteria_met"].to_numpy()
