"""Asset checks. Each returns the problem that it found, in counts and never in ids, or None."""

from collections.abc import Iterable, Iterator
from datetime import timedelta
from pathlib import Path

import pandera.polars as pa
import polars as pl
import pyarrow.parquet as pq
from duckdb import DuckDBPyConnection
from pandera.errors import SchemaErrors

from pipelines.cohorts.settings import Matching
from pipelines.cohorts.times import LATEST_ONSET

BATCH_ROWS = 1_000_000


def batches_of(path: Path) -> Iterator[pl.DataFrame]:
    """A Parquet file in pieces; an empty one still gives its columns."""
    table = pl.scan_parquet(path, glob=False)
    yield table.clear().collect()
    yield from table.collect_batches(chunk_size=BATCH_ROWS)


def doubtful_rows(connection: DuckDBPyConnection, schema: pa.DataFrameSchema) -> Iterator[pl.DataFrame]:
    """The rows of a schema's table that could break it. A typed column with no rule on its values needs a null."""
    doubts = [
        "true" if column.checks or column.unique else f"{name} IS NULL AND {not column.nullable}"
        for name, column in schema.columns.items()
    ]
    rows = connection.sql(f"FROM {schema.name} WHERE {' OR '.join(doubts)}")
    yield rows.limit(0).pl()
    yield from map(pl.DataFrame, rows.to_arrow_reader(BATCH_ROWS))


def columns_of(path: Path) -> dict[str, str]:
    return {field.name: str(field.type) for field in pq.read_schema(path)}


def check_schemas(*tables: tuple[pa.DataFrameSchema, Iterable[pl.DataFrame]]) -> str | None:
    for schema, batches in tables:
        for batch in batches:
            try:
                schema.validate(batch, lazy=True)
            except SchemaErrors as error:
                first = error.schema_errors[0]
                column = first.failure_cases if first.check == "column_in_dataframe" else first.schema.name
                return f"{schema.name}.{column} breaks the rule {getattr(first.check, 'error', first.check)}"
    return None


def check_no_future_events(samples: pl.DataFrame, events: Path) -> str | None:
    latest = (
        pl.scan_parquet(events, glob=False)
        .group_by("sample_id")
        .agg(pl.max("time", "available_time"))
        .collect(engine="streaming")
        .join(samples.select("sample_id", "prediction_time"), on="sample_id", how="left")
    )
    in_time = pl.max_horizontal("time", "available_time") <= pl.col("prediction_time")
    late = latest.filter(~in_time.fill_null(False)).height
    return f"{late} samples have an event after their prediction time" if late else None


def check_one_fold(samples: pl.DataFrame) -> str | None:
    split = samples.group_by("subject_id").agg(pl.n_unique("fold")).filter(pl.col("fold") > 1).height
    return f"{split} patients are in more than one fold" if split else None


def check_matched(
    samples: pl.DataFrame, stays: pl.DataFrame, labels: pl.DataFrame, settings: Matching
) -> str | None:
    """Compare each set with the warehouse and the labels, not with the columns that matching copied."""
    members = (
        samples.select("set_id", "stay_id", "label", "index_time", "fold")
        .join(stays, on="stay_id", how="left")
        .join(labels.select("stay_id", "outcome", "onset"), on="stay_id", how="left")
    )
    is_case, index_time = pl.col("label") == 1, pl.col("index_time")
    outcome_free = pl.col("outcome").eq_missing(False) | (settings.risk_set & (pl.col("onset") > index_time))
    promises = {
        "exactly one case": is_case.sum() == 1,
        "the promised number of controls": (~is_case)
        .sum()
        .is_between(settings.min_controls, settings.controls),
        "ages within the caliper": (pl.col("age") - pl.col("age").filter(is_case).first()).abs().max()
        <= settings.age_caliper,
        **{
            f"the same {column}": pl.n_unique(column) == 1 for column in ("gender", *settings.also_on, "fold")
        },
        "the same hours since entry": (index_time - pl.col("intime")).n_unique() == 1,
        "a case indexed at its onset": (~is_case | pl.col("onset").eq_missing(index_time)).all(),
        "controls without the outcome": (is_case | outcome_free.fill_null(False)).all(),
        "controls in the ICU at the index time": (is_case | (pl.col("followup_end") >= index_time)).all(),
    }
    kept = members.group_by("set_id").agg(**promises)
    for promise in promises:
        if broken := (~kept[promise].fill_null(False)).sum():
            return f"{broken} sets do not have {promise}"
    role = pl.struct("subject_id", is_case & settings.risk_set)
    repeated = members.filter(role.is_duplicated())["subject_id"].n_unique()
    return f"{repeated} patients give more than one sample" if repeated else None


def check_at_risk(samples: pl.DataFrame, stays: pl.DataFrame, labels: pl.DataFrame) -> str | None:
    members = (
        samples.select("stay_id", "prediction_time")
        .join(stays, on="stay_id", how="left")
        .join(labels.select("stay_id", onset=LATEST_ONSET), on="stay_id", how="left")
    )
    now = pl.col("prediction_time")
    at_risk = (pl.col("followup_end") >= now) & (pl.col("onset") > now).fill_null(True)
    broken = members.filter(~at_risk.fill_null(False) | pl.col("subject_id").is_duplicated()).height
    return f"{broken} samples are not at risk at the landmark, or repeat a patient" if broken else None


def check_ahead(samples: pl.DataFrame, hours: float) -> str | None:
    is_ahead = pl.col("index_time") - pl.col("prediction_time") == timedelta(hours=hours)
    broken = samples.filter(~is_ahead | pl.struct("stay_id", "index_time").is_duplicated()).height
    return f"{broken} samples repeat a target, or do not look {hours:g} h ahead" if broken else None


def check_adds_up(largest_gap: float) -> str | None:
    # Imported here, since the steps before the models need no scipy.
    from pave_model.patterns import ADDITIVITY_TOLERANCE

    if largest_gap <= ADDITIVITY_TOLERANCE:
        return None
    return f"an explanation misses its model's output by {largest_gap:.2g}"
