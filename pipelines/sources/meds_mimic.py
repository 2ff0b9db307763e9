"""MIMIC's chart and lab items inside a MEDS data set, cleaned by the rules of the MIMIC sources."""

from pathlib import Path

import polars as pl
from duckdb import DuckDBPyConnection

from pipelines.database import run_sql
from pipelines.sources.columns import Columns
from pipelines.sources.mapped import MappedSource
from pipelines.sources.mimic_reader import register_items, stage_measurements
from pipelines.sources.staging import blocks_of

HEART_RATE_CODE = r"^LAB//220045(//|$)"


def looks_like_mimic(shard: Path) -> bool:
    blocks = blocks_of(shard, Columns({"code": "text"}))
    return any(pl.Series(block["code"].unique()).str.contains(HEART_RATE_CODE).any() for block, _ in blocks)


def stage_items(connection: DuckDBPyConnection, source: MappedSource) -> list[str]:
    """Fill `item_codes`, create the view `mimic_measurements`, and return the variables that it holds."""
    register_items(connection)
    # What the user has mapped, or a saved model has learnt under its code, stays as it is.
    own = [
        name.strip().lower() for name in (*source.variables, *(source.learnt.units if source.learnt else ()))
    ]
    run_sql(connection, "tables/meds_items.sql", own_codes=own or [""])
    stage_measurements(connection, source.path)
    return [
        name
        for (name,) in connection.sql(
            "SELECT DISTINCT variable FROM item_codes WHERE variable <> ''"
        ).fetchall()
    ]
