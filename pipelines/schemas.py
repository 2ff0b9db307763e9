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
