"""The shortcut baselines of a cohort. A model that does not beat them has learnt little of the patient."""

from collections.abc import Iterator

import numpy as np
import polars as pl
import pyarrow.parquet as pq

from pave_model.data import Dataset
from pave_model.evaluation.shortcuts import demographics, measurement_counts
from pipelines.database import connect_in_memory
from pipelines.evaluation.shortcut_names import LAST_VALUE
from pipelines.labels.rules import sql_variables
from pipelines.labels.sirs import SIRS_VARIABLES, criteria_met
from pipelines.study import Study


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
    with connect_in_memory() as connection:
        connection.register("streams", streams)
        connection.register("samples", samples.with_columns(since="prediction_time").to_arrow())
        counts = criteria_met(connection, sql_variables("sirs", study.settings.labels) | {"min_criteria": 0})
    return samples.join(counts, on="sample_id", how="left", maintain_order="left")["criteria_met"].to_numpy()
