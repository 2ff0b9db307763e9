"""What a cohort's inputs are like. Its models keep this, and hold other files to it."""

from collections.abc import Collection
from typing import Any

import polars as pl
from duckdb import DuckDBPyConnection

from pipelines.database import run_sql


def summarise_streams(connection: DuckDBPyConnection, samples: pl.DataFrame) -> None:
    connection.register("labelled", samples.select("sample_id", "label").to_arrow())
    run_sql(connection, "cohorts/by_sample.sql")


def describe_inputs(
    connection: DuckDBPyConnection, samples: pl.DataFrame, variables: Collection[str]
) -> dict[str, Any]:
    """The part of cohort.json that `Learnt` reads, after `summarise_streams`."""
    usual = connection.sql("""
        SELECT variable, CASE WHEN count(first) > 0
            THEN [quantile_disc(lowest, 0.01), quantile_disc(first, 0.5), quantile_disc(highest, 0.99)] END
        FROM by_sample GROUP BY variable ORDER BY variable
    """).fetchall()
    dated = connection.sql("FROM dated_variables ORDER BY ALL").fetchall()
    return {
        "usual": dict(usual),
        "dated": [row for row in dated if row[0] in variables],
        "genders": samples["gender"].drop_nulls().unique().sort().to_list(),
    }
