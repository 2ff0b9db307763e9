"""Scores for patients whose outcomes need not be known."""

import io
import os
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

import numpy as np
import polars as pl
from duckdb import DuckDBPyConnection

from pave_model.data import Dataset
from pipelines.cohorts.datasets import datasets_of
from pipelines.cohorts.streams import too_long
from pipelines.cohorts.times import LAST_MOMENT
from pipelines.concepts import load_concepts
from pipelines.database import connect
from pipelines.errors import PaveError
from pipelines.files import csv_text, write_private
from pipelines.scoring.other_files import compare, other_source, study_of
from pipelines.scoring.saved import SavedModel
from pipelines.sources.base import Source
from pipelines.sources.files import STUDY_OUTPUTS
from pipelines.sources.learnt import Learnt
from pipelines.study import Study
from pipelines.warehouse.build import build_warehouse

NO_EVENTS = "no usable events"
TRAINED_ON = "the model was trained on this patient"
FAR = 10


@dataclass(frozen=True)
class Predictions:
    table: pl.DataFrame
    """One row a stay: stay_id, prediction_time, score, events, and a note where the score is missing or doubtful."""
    notes: list[str]


def predict(
    study: Study,
    cohort: str,
    model: str,
    data: str | os.PathLike[str],
    kind: str | None = None,
    at_hours: float | None = None,
) -> Predictions:
    """Score each stay in `data` at `at_hours` after entry; by default at the landmark, or its last measurement."""
    saved = SavedModel.open(study, cohort, model)
    if at_hours is None and saved.key.sampler == "landmark":
        at_hours = saved.key.hours
    source = other_source(study, data, kind).for_model(saved.learnt, with_outcomes=False)
    with study_of(study, source) as other:
        build_warehouse(other.source, other.warehouse, load_concepts(other.concepts_file))
        with connect(other.warehouse) as connection:
            notes = compare(connection, saved.learnt, source.path)
            samples = _samples(connection, at_hours)
            trained_on = saved.training_patients(connection)["stay_id"]
            parts = [
                part.with_columns(
                    **_score_columns(saved.ensemble.scores(inputs), saved),
                    events=np.max(
                        [each.model.known(inputs).lengths for each in saved.ensemble.rounds], axis=0
                    ),
                    far_off=_far_off(inputs, saved.learnt),
                )
                for part, inputs in datasets_of(connection, samples, saved.cohort)
            ]
    min_age = study.settings.labels.min_age
    refusal = pl.coalesce(
        "refusal",
        pl.when("is_too_long").then(pl.lit(too_long())),
        pl.when(pl.col("events") == 0).then(pl.lit(NO_EVENTS)),
    )
    doubts = [
        pl.when(pl.col("age") < min_age).then(
            pl.lit(f"younger than {min_age}, unlike every training patient")
        ),
        pl.when(pl.col("stay_id").is_in(trained_on.implode())).then(pl.lit(TRAINED_ON)),
        pl.col("exclusion") + ", unlike every training patient",
        pl.col("far_off") + " is far outside its values in training",
    ]
    table = pl.concat(parts).select(
        "stay_id",
        "prediction_time",
        pl.when(refusal.is_null()).then(pl.col("^score.*$", "^predicted_class$")).name.keep(),
        "events",
        note=pl.coalesce(refusal, pl.concat_str(doubts, separator="; ", ignore_nulls=True).replace("", None)),
    )
    counts = table["note"].drop_nulls().value_counts().sort("note").rows()
    notes += [f"{count:,} of {table.height:,} stays: {note}." for note, count in counts]
    return Predictions(table, saved.notes + notes)


def _samples(connection: DuckDBPyConnection, at_hours: float | None) -> pl.DataFrame:
    stays = connection.sql(
        "FROM stays LEFT JOIN (SELECT stay_id, max(time) AS last_time FROM events GROUP BY ALL) USING (stay_id) "
        "ORDER BY stay_id"
    ).pl()
    time, refusal = pl.col("last_time"), pl.lit(None, pl.String)
    if at_hours is not None:
        time = pl.col("intime") + timedelta(hours=at_hours)
        # An open stay is known to be in the ICU up to its last measurement.
        reached = (time <= pl.coalesce(LAST_MOMENT, "last_time")).fill_null(False)
        refusal = pl.when(~reached).then(pl.lit(f"not known to be in the ICU at {at_hours:g} h"))
    return stays.with_columns(sample_id=pl.int_range(pl.len()), prediction_time=time, refusal=refusal)


def _far_off(inputs: Dataset, learnt: Learnt) -> pl.Series:
    """For each sample, a variable with a value that is many times beyond all the usual ones."""
    limits = [learnt.usual.get(name) or [np.nan] * 3 for name in inputs.variables]
    low, _, high = np.reshape(limits, (-1, 3))[inputs.variable].T
    is_far = ((high > 0) & (inputs.value > high * FAR)) | ((inputs.value > 0) & (inputs.value < low / FAR))
    names = pl.Series([None] * len(inputs), dtype=pl.String)
    rows, firsts = np.unique(inputs.owners[is_far], return_index=True)
    return names.scatter(rows, [inputs.variables[code] for code in inputs.variable[is_far][firsts]])


def _score_columns(scores: np.ndarray, saved: SavedModel) -> dict[str, np.ndarray]:
    if scores.ndim == 1:
        return {"score": scores}
    by_class = {f"score_{index}": column for index, column in enumerate(scores.T)}
    return by_class | {"predicted_class": np.array(saved.cohort["classes"])[scores.argmax(1)]}


def check_output(study: Study, source: Source, path: Path) -> None:
    inputs = (source.path, study.source.path, *(study.folder / name for name in STUDY_OUTPUTS))
    if path.suffix.lower() not in (".csv", ".parquet"):
        raise PaveError(f"{path}: the output's name must end in .csv or .parquet.")
    if path.is_dir() or (
        path.exists() and any(path.resolve().is_relative_to(kept.resolve()) for kept in inputs)
    ):
        raise PaveError(
            f"{path} is a folder, or lies among the source files or the study's outputs. Name another."
        )
    study.source_files(source).refuse([path])


def write_predictions(table: pl.DataFrame, path: Path) -> None:
    contents = io.BytesIO()
    if path.suffix.lower() == ".csv":
        contents.write(csv_text(table).encode())
    else:
        table.write_parquet(contents)
    write_private(path, contents.getvalue())
