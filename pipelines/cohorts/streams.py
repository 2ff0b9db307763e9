"""Event streams: the one place that decides what a model may see of a sample."""

from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path

import polars as pl
import pyarrow.compute as pc
import pyarrow.parquet as pq
from duckdb import DuckDBPyConnection

from pipelines.errors import RefusedError, unknown
from pipelines.resources import sql_text

BATCH_ROWS = 500_000
MAX_EVENTS = 100_000  # in one sample: 30 variables charted every minute for 48 h are fewer


def choose_variables(
    connection: DuckDBPyConnection, chosen: Sequence[str] | None, vitals_only: bool
) -> pl.DataFrame:
    """The rows of the warehouse's `variables` that a cohort uses."""
    variables = connection.sql("FROM variables ORDER BY variable").pl()
    if chosen is None:
        return variables.filter("is_vital") if vitals_only else variables
    for name in chosen:
        if name not in variables["variable"]:
            raise RefusedError(f"[inputs] variables: {unknown('variable', name, variables['variable'])}")
    return variables.filter(pl.col("variable").is_in(chosen))


def register_windows(connection: DuckDBPyConnection, samples: pl.DataFrame, observed_hours: float) -> None:
    start = pl.col("prediction_time") - timedelta(hours=observed_hours)
    windows = samples.select("sample_id", "stay_id", "prediction_time", window_start=start)
    connection.register("windows", windows.to_arrow())


def cut_streams(
    connection: DuckDBPyConnection, samples: pl.DataFrame, observed_hours: float, variables: Sequence[str]
) -> pl.DataFrame:
    """Hold the samples' events in the temporary table `streams`, and return each sample's count of them."""
    register_windows(connection, samples, observed_hours)
    connection.execute(
        f"CREATE OR REPLACE TEMP TABLE streams AS {sql_text('cohorts/event_streams.sql')}",
        {"variables": list(variables)},
    )
    counts = connection.sql("SELECT sample_id, count(*) AS events FROM streams GROUP BY sample_id").pl()
    if too_long := (counts["events"] > MAX_EVENTS).sum():
        raise RefusedError(
            f"{too_long:,} samples have more than {MAX_EVENTS:,} events, the limit. Observe fewer hours (as in "
            "mortality-10h-obs12h), choose fewer [inputs] variables, or summarise fast signals in the source."
        )
    return counts


def write_streams(connection: DuckDBPyConnection, samples: pl.DataFrame, path: Path) -> None:
    """Write the events of these samples, in the order of `streams`."""
    kept = samples["sample_id"].to_arrow()
    batches = connection.sql("FROM streams").to_arrow_reader(BATCH_ROWS)
    # Times in a dictionary would double the file.
    repeating = ["variable", "value"]
    with pq.ParquetWriter(path, batches.schema, compression="zstd", use_dictionary=repeating) as writer:
        for batch in batches:
            writer.write_batch(batch.filter(pc.is_in(batch["sample_id"], kept)))
