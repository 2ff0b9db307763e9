"""The one schema of each table in a study. More columns are allowed."""

import pandera.polars as pa
import polars as pl

TIME = pl.Datetime("us")

STAYS = pa.DataFrameSchema(
    {
        "stay_id": pa.Column(pl.String, unique=True),
        "subject_id": pa.Column(pl.String),
        "age": pa.Column(pl.Int32, pa.Check.in_range(0, 120), nullable=True),
        "gender": pa.Column(pl.String, nullable=True),
        "site": pa.Column(pl.String, nullable=True),
        "intime": pa.Column(TIME),
        "outtime": pa.Column(TIME, nullable=True, description="Null while the stay is open"),
        "followup_end": pa.Column(TIME, nullable=True, description="Death or ICU exit, whichever is first"),
    },
    name="stays",
)

EVENTS = pa.DataFrameSchema(
    {
        "stay_id": pa.Column(pl.String),
        "time": pa.Column(TIME),
        "available_time": pa.Column(TIME, description="When the value could first be known"),
        "variable": pa.Column(pl.String),
        "value": pa.Column(pl.Float64, nullable=True, description="Null for a Boolean event"),
    },
    name="events",
)

LABELS = pa.DataFrameSchema(
    {
        "stay_id": pa.Column(pl.String, unique=True),
        "outcome": pa.Column(pl.Boolean),
        "onset": pa.Column(TIME, nullable=True),
    },
    name="labels",
)

_FINITE = pa.Check(lambda data: data.lazyframe.select(pl.col(data.key).is_finite()), error="finite")

SETS = pa.DataFrameSchema(
    {
        "sample_id": pa.Column(pl.Int64, unique=True),
        "set_id": pa.Column(pl.Int64),
        "group_id": pa.Column(pl.Int64, description="Samples that are not independent share one"),
        "subject_id": pa.Column(pl.String),
        "stay_id": pa.Column(pl.String),
        "label": pa.Column(checks=_FINITE),
        "age": pa.Column(pl.Int32, nullable=True),
        "gender": pa.Column(pl.String, nullable=True),
        "index_time": pa.Column(TIME),
        "fold": pa.Column(pl.Int32, pa.Check.ge(0)),
    },
    name="sets",
)

SAMPLES = pa.DataFrameSchema({**SETS.columns, "prediction_time": pa.Column(TIME)}, name="samples")

STREAMS = pa.DataFrameSchema(
    {
        "sample_id": pa.Column(pl.Int64),
        "time": pa.Column(TIME),
        "variable": pa.Column(pl.String),
        "value": pa.Column(pl.Float64, _FINITE, nullable=True),
    },
    name="streams",
)

ATTRITION = pa.DataFrameSchema(
    {
        "step": pa.Column(pl.String),
        "left": pa.Column(pl.Int64, pa.Check.ge(0)),
        "dropped": pa.Column(pl.Int64, pa.Check.ge(0)),
    },
    name="attrition",
)

PREDICTIONS = pa.DataFrameSchema(
    {
        "sample_id": pa.Column(pl.Int64),
        "run": pa.Column(checks=pa.Check.ge(0)),
        "^score.*$": pa.Column(checks=_FINITE, regex=True),
    },
    name="predictions",
)

CONTRIBUTIONS = pa.DataFrameSchema(
    {
        "sample_id": pa.Column(pl.Int64),
        "run": pa.Column(checks=pa.Check.ge(0)),
        "pattern": pa.Column(),
        "rate": pa.Column(checks=pa.Check.in_range(0, 1.001), nullable=True),
        "effect": pa.Column(checks=_FINITE),
    },
    name="contributions",
)

PATTERNS = pa.DataFrameSchema(
    {
        "rank": pa.Column(unique=True),
        "pattern": pa.Column(pl.String, unique=True),
        "rate": pa.Column(checks=pa.Check.in_range(0, 1.001)),
        "effect": pa.Column(checks=_FINITE),
        "cases": pa.Column(checks=pa.Check.ge(0)),
    },
    name="patterns",
)

FIGURES = pa.DataFrameSchema(
    {
        "model": pa.Column(pl.String),
        "metric": pa.Column(pl.String),
        **{name: pa.Column(pl.Float64, _FINITE, nullable=True) for name in ("estimate", "sd", "low", "high")},
    },
    name="figures",
)

SHAPLEY = pa.DataFrameSchema(
    {
        "sample_id": pa.Column(pl.Int64),
        "variable": pa.Column(pl.String),
        "value": pa.Column(pl.Float64, _FINITE),
        "error": pa.Column(pl.Float64, pa.Check.ge(0)),
    },
    name="shapley",
)
