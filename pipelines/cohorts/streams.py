"""Event streams: the one place that decides what a model may see of a sample."""

from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path

import polars as pl
import pyarrow.compute as pc
import pyarrow.parquet as pq
from duckdb import DuckDBPyConnection

from pipelines.cohorts.settings import Inputs
from pipelines.errors import RefusedError, unknown
from pipelines.resources import sql_text

BATCH_ROWS = 500_000
MAX_EVENTS = 100_000  # in one sample: 30 variables charted every minute for 48 h are fewer


def choose_variables(
    connection: DuckDBPyConnection, inputs: Inputs, task: str, vitals_only: bool
) -> pl.DataFrame:
    """The rows of the warehouse's `variables` that a cohort uses."""
    variables, chosen = connection.sql("FROM variables ORDER BY variable").pl(), inputs.variables.get(task)
    for key, names in {"variables": chosen or (), "leave_out": inputs.leave_out, "fair": inputs.fair}.items():
        for name in (name for name in names if name not in variables["variable"]):
            raise RefusedError(f"[inputs] {key}: {unknown('variable', name, variables['variable'])}")
    variables = variables.filter(~pl.col("variable").is_in(inputs.leave_out))
    if chosen is None:
        return variables.filter("is_vital") if vitals_only else variables
    return variables.filter(pl.col("variable").is_in(chosen))


def register_windows(connection: DuckDBPyConnection, samples: pl.DataFrame, observed_hours: float) -> None:
    start = pl.col("prediction_time") - timedelta(hours=observed_hours)
    windows = samples.select("sample_id", "stay_id", "prediction_time", window_start=start)
    connection.register("windows", windows.to_arrow())


def hold_streams(
    connection: DuckDBPyConnection, samples: pl.DataFrame, observed_hours: float, variables: Sequence[str]
) -> None:
    """Hold the samples' events in the temporary table `streams`."""
    register_windows(connection, samples, observed_hours)
    connection.execute(
        f"CREATE OR REPLACE TEMP TABLE streams AS {sql_text('cohorts/event_streams.sql')}",
        {"variables": list(variables)},
    )


def cut_streams(
    connection: DuckDBPyConnection, samples: pl.DataFrame, observed_hours: float, variables: Sequence[str]
) -> pl.DataFrame:
    """Hold the streams, and count each sample's `events`. One that `is_too_long` keeps none of them."""
    hold_streams(connection, samples, observed_hours, variables)
    counts = connection.sql(
        f"SELECT sample_id, count(*) AS events, events > {MAX_EVENTS} AS is_too_long FROM streams GROUP BY sample_id"
    ).pl()
    if ids := counts.filter("is_too_long")["sample_id"].to_list():
        connection.execute("DELETE FROM streams WHERE sample_id IN (SELECT unnest(?))", [ids])
    return counts


def too_long() -> str:
    return f"more than {MAX_EVENTS:,} events in the window, which is the limit"


def refuse_too_long(samples: pl.DataFrame) -> None:
    """For a study's own samples, of which none may be passed over."""
    if count := samples["is_too_long"].sum():
        raise RefusedError(
            f"{count:,} samples have {too_long()}. Observe fewer hours (as in mortality-10h-obs12h), choose "
            "fewer [inputs] variables, or summarise fast signals in the source."
        )


def write_streams(connection: DuckDBPyConnection, samples: pl.DataFrame, path: Path) -> None:
    """Write the events of these samples, in the order of `streams`."""
    kept = samples["sample_id"].to_arrow()
    batches = connection.sql("FROM streams").to_arrow_reader(BATCH_ROWS)
    # Times in a dictionary would double the file.
    repeating = ["variable", "value"]
    with pq.ParquetWriter(path, batches.schema, compression="zstd", use_dictionary=repeating) as writer:
        for batch in batches:
            writer.write_batch(batch.filter(pc.is_in(batch["sample_id"], kept)))
