"""Telling a cohort's patients again in other files: by their ids, and by their data."""

from collections.abc import Collection

import polars as pl
from duckdb import DuckDBPyConnection

from pipelines.resources import sql_text

PATIENTS_FILE = "patients.parquet"
# Counts of distinct values that two stays share, in their variables' first readings.
SUGGESTIVE, CONCLUSIVE = 3, 6


def patients_of(
    connection: DuckDBPyConnection, stays: pl.DataFrame, variables: Collection[str]
) -> pl.DataFrame:
    connection.register(
        "known_stays", stays["stay_id", "subject_id", "intime", "age", "gender"].unique().to_arrow()
    )
    return connection.sql(sql_text("cohorts/patients.sql"), params={"variables": list(variables)}).pl()


def recognised(new: pl.DataFrame, trained: pl.DataFrame) -> pl.DataFrame:
    """The rows of `new` whose patient is among the `trained`. Both are from `patients_of`."""
    # Where files name no patients, each stay's id stands for its patient's.
    lacks_patients = any((table["patient"] == table["stay"]).all() for table in (new, trained))
    found = [_by_id(new, trained, key) for key in ("patient", "stay")[: 1 + lacks_patients]]
    return new.filter(pl.col("patient").is_in(pl.concat([*found, _by_data(new, trained)]).implode()))


def _could_be_one_person() -> pl.Expr:
    def near(column: str) -> pl.Expr:
        return (pl.col(column) - pl.col(f"{column}_right")).abs() <= 1

    is_alike = (near("age") | near("birth_year")).fill_null(True)
    return is_alike & (pl.col("gender") == pl.col("gender_right")).fill_null(True)


def _by_id(new: pl.DataFrame, trained: pl.DataFrame, key: str) -> pl.Series:
    """Two hospitals may both count from 1. An id is the same person only if such pairs are mostly alike."""
    pairs = new.drop("series").join(trained.drop("series"), on=key)
    shared = pairs.group_by("patient").agg(is_alike=_could_be_one_person().any())
    return shared.filter(pl.col("is_alike").mean() >= 0.5)["patient"]


def _by_data(new: pl.DataFrame, trained: pl.DataFrame) -> pl.Series:
    new_series, series = (
        table.select("stay", "patient", "series").explode("series").unnest("series").drop_nulls()
        for table in (new, trained)
    )
    # Readings that two training patients share tell nobody apart.
    series = series.filter(pl.n_unique("patient").over("variable", "digest") == 1).drop("patient", "size")
    pair = ["stay", "stay_right"]
    pairs = (
        new_series.join(series, on=["variable", "digest"])
        .group_by(pair)
        .agg(pl.sum("size"), agreeing=pl.len())
    )
    pairs = pairs.filter(pl.col("size") >= SUGGESTIVE)
    in_both = (
        pairs.join(new_series["stay", "variable"], on="stay")
        .join(series.select("variable", stay_right="stay"), on=["stay_right", "variable"])
        .group_by(pair)
        .agg(compared=pl.len())
    )
    pairs = (
        pairs.join(in_both, on=pair)
        .join(new.drop("series"), on="stay")
        .join(trained.drop("series").rename({"stay": "stay_right"}), on="stay_right")
        .filter(2 * pl.col("agreeing") >= pl.col("compared"), _could_be_one_person())
    )
    # A few short records agree by chance. Many do not, nor those that also began at the same minute.
    are_many = pairs["patient"].n_unique() >= max(4, min(new.height, trained.height) / 10)
    same_entry = (pl.col("entry") == pl.col("entry_right")) & (trained["entry"].n_unique() > 1)
    return pairs.filter((pl.col("size") >= CONCLUSIVE) | same_entry | are_many)["patient"]
