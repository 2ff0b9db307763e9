"""Model inputs for samples that are in no cohort, cut exactly as a cohort's are."""

from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl
from duckdb import DuckDBPyConnection

from pave_model.data import Dataset
from pipelines.cohorts.streams import cut_streams

SAMPLES_AT_ONCE = 10_000


def datasets_of(
    connection: DuckDBPyConnection, samples: pl.DataFrame, cohort: Mapping[str, Any]
) -> Iterator[tuple[pl.DataFrame, Dataset]]:
    """The samples a part at a time, each with its inputs. `cohort` is the cohort.json that a model learnt from."""
    about = {
        name: cohort[name] for name in ("target", "classes", "window_hours", "variables") if cohort.get(name)
    }
    for part in samples.iter_slices(SAMPLES_AT_ONCE):
        counts = cut_streams(connection, part, cohort["window_hours"], list(cohort["variables"]))
        events = connection.sql("SELECT sample_id, time, variable, value FROM streams").to_arrow_table()
        refused = counts.filter("is_too_long")["sample_id"]
        part = part.with_columns(is_too_long=pl.col("sample_id").is_in(refused.implode()))
        yield part, Dataset.from_tables(part.select("sample_id", "age", "gender"), events, **about)
