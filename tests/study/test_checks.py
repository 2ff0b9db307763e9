from datetime import timedelta

import polars as pl
import pytest

from pipelines import checks, schemas
from pipelines.cohorts.settings import Matching
from pipelines.database import connect
from pipelines.files import read_table

FIRST_CASE = pl.int_range(pl.len()) == 0
SECOND = timedelta(seconds=1)


@pytest.fixture(scope="module")
def cohort(built_study):
    return built_study / "cohorts" / "mortality-4h"


@pytest.fixture(scope="module")
def samples(cohort):
    return read_table(cohort / "samples.parquet")


def change(table, where, column, value):
    return table.with_columns(
        pl.when(where).then(value).otherwise(column).cast(table[column].dtype).alias(column)
    )


@pytest.mark.parametrize(
    ("spoil", "column"),
    [
        (lambda table: table.drop("fold"), "fold"),
        (lambda table: table.cast({"stay_id": pl.Int64}), "stay_id"),
        (lambda table: change(table, FIRST_CASE, "prediction_time", None), "prediction_time"),
        (lambda table: change(table, FIRST_CASE, "fold", -1), "fold"),
        (lambda table: pl.concat([table, table.head(1)]), "sample_id"),
    ],
)
def test_schema(samples, spoil, column):
    assert checks.check_schemas((schemas.SAMPLES, [samples])) is None
    assert f"samples.{column} " in checks.check_schemas((schemas.SAMPLES, [spoil(samples)]))


@pytest.mark.parametrize(
    ("schema", "spoiled", "broken"),
    [
        (schemas.EVENTS, "NULL::DOUBLE AS value", None),
        (schemas.EVENTS, "if(variable = 'lactate', NULL, time) AS time", "events.time"),
        (schemas.EVENTS, "stay_id::BIGINT AS stay_id", "events.stay_id"),
        (schemas.STAYS, "age + 100 AS age", "stays.age"),
    ],
)
def test_schema_of_a_warehouse_table(built_study, schema, spoiled, broken):
    with connect(built_study / "warehouse.duckdb") as connection:
        name = schema.name
        connection.execute(f"CREATE TEMP VIEW {name} AS SELECT * REPLACE ({spoiled}) FROM warehouse.{name}")
        problem = checks.check_schemas((schema, checks.doubtful_rows(connection, schema)))
    assert (problem and problem.split()[0]) == broken


@pytest.mark.parametrize("column", ["time", "available_time"])
def test_no_future_events(cohort, samples, tmp_path, column):
    events = read_table(cohort / "events.parquet")
    for lateness, problem in (
        (timedelta(), None),
        (SECOND, "1 samples have an event after their prediction time"),
    ):
        change(events, FIRST_CASE, column, samples["prediction_time"][0] + lateness).write_parquet(
            tmp_path / "e"
        )
        assert checks.check_no_future_events(samples, tmp_path / "e") == problem


def test_one_fold(samples):
    assert checks.check_one_fold(samples) is None
    twice = pl.concat([samples, samples.head(1).with_columns(pl.col("fold") + 1)])
    assert checks.check_one_fold(twice) == "1 patients are in more than one fold"


@pytest.mark.parametrize(
    ("table", "column", "value", "problem"),
    [
        ("samples", "label", 1, "exactly one case"),
        ("samples", "set_id", pl.col("set_id").max(), "number of controls"),
        ("samples", "index_time", pl.col("index_time") - SECOND, "hours since entry"),
        ("samples", "fold", 99, "same fold"),
        ("stays", "age", pl.col("age") + 21, "caliper"),
        ("stays", "gender", pl.lit("X"), "same gender"),
        ("stays", "site", pl.lit("elsewhere"), "same site"),
        ("stays", "followup_end", pl.col("intime"), "in the ICU"),
        ("labels", "outcome", True, "without the outcome"),
    ],
)
def test_matched(built_study, samples, table, column, value, problem):
    with connect(built_study / "warehouse.duckdb") as connection:
        stays = connection.sql("FROM stays").pl()
    tables = {
        "samples": samples,
        "stays": stays,
        "labels": read_table(built_study / "labels/mortality.parquet"),
    }
    assert checks.check_matched(**tables, settings=Matching(age_caliper=10)) is None
    tables[table] = change(tables[table], pl.col("stay_id") == samples["stay_id"][1], column, value)
    assert problem in checks.check_matched(**tables, settings=Matching(age_caliper=10))


def test_adds_up():
    assert checks.check_adds_up(1e-4) is None
    assert "by 0.0002" in checks.check_adds_up(2e-4)
    assert checks.check_adds_up(float("nan"))
