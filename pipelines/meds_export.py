"""Write a cohort as a MEDS data set, with labels and splits.

MEDS gives a sample all of its subject's events up to its prediction time. So an event is dated when it
became available, and nothing is written that no sample's stream holds.
"""

import json
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

import meds
import polars as pl
import pyarrow.parquet as pq

from pave_model.crossval import split_folds
from pave_model.files import read_document
from pipelines.cohorts.keys import CohortKey
from pipelines.database import connect
from pipelines.errors import PaveError
from pipelines.files import read_table
from pipelines.planning.planner import Planner
from pipelines.planning.step import Step
from pipelines.scratch import scratch_folder
from pipelines.sources.base import SYNTHETIC_MARKER
from pipelines.sources.meds import EXPORT_FORMAT, EXPORTED_SAMPLES, EXPORTED_STAYS, MANIFEST, Codes
from pipelines.study import Study

EVENTS_PER_SHARD = 5_000_000
SPLITS = (meds.train_split, meds.tuning_split, meds.held_out_split)
LABELS = {
    "binary": pl.col("label").cast(pl.Boolean).alias("boolean_value"),
    "multiclass": pl.col("label").cast(pl.Int64).alias("integer_value"),
    "regression": pl.col("label").cast(pl.Float32).alias("float_value"),
}
STAY_COLUMNS = (
    "stay_id",
    "subject_id",
    "age",
    "gender",
    "site",
    "intime",
    "outtime",
    "death_time",
    "died_in_hospital",
)


def export_meds(study: Study, cohort: str, output: Path) -> int:
    """Publish the data set at `output`, which must be new or empty, and return its number of samples."""
    key, output = study.cohort(cohort), output.expanduser().resolve()
    planner, streams = Planner(study), Step("event_streams", (cohort,))
    for step in (streams, *planner.recipe(streams).needs):
        if (state := planner.state(step)).kind != "fresh":
            raise PaveError(
                f"{cohort if step == streams else step} is {state.kind} ({state.reason}). "
                f"Build it with: pave run STUDY --cohort {cohort} --until streams"
            )
    if output.exists() and (not output.is_dir() or any(output.iterdir())):
        raise PaveError(f"{output} exists already, and an export overwrites nothing. Choose a new folder.")
    if output.is_relative_to(study.source.path) and not study.folder.is_relative_to(study.source.path):
        raise PaveError(f"{output} is inside the source's folder, which is only read. Choose another.")
    output.parent.mkdir(parents=True, exist_ok=True)
    with scratch_folder(output.parent, f".{output.name}.pave-export-") as scratch:
        folder = scratch / "meds"
        folder.mkdir()
        count = _write(study, key, folder)
        (folder / ".gitignore").write_text("# Patient data stays out of git.\n*\n")
        for path in (folder, *folder.rglob("*")):
            path.chmod(0o700 if path.is_dir() else 0o600)
        folder.rename(output)  # Fails if the folder has gained files in the meantime.
    return count


def _write(study: Study, key: CohortKey, folder: Path) -> int:
    source = study.cohort_folder(key.text)
    description = read_document(source / "cohort.json")
    samples = read_table(source / "samples.parquet")
    if samples.is_empty():
        raise PaveError(f"{key.text} has no samples: see {source / 'attrition.csv'}.")
    subjects = _subjects(samples, description["folds"])
    samples = samples.join(subjects, on="subject_id").sort("meds_subject_id", "prediction_time", "sample_id")
    stays = _stays(study, key, samples)
    marks = _marks(stays.join(subjects, on="subject_id"))
    streams = pl.scan_parquet(source / "events.parquet", glob=False)
    for (split, number), shard in samples.partition_by("split", "shard", as_dict=True).items():
        events = (
            streams.join(shard.lazy().select("sample_id", "stay_id", "meds_subject_id"), on="sample_id")
            .select(
                "stay_id",
                subject_id="meds_subject_id",
                time=pl.max_horizontal("time", "available_time"),
                code="variable",
                numeric_value=pl.col("value").cast(pl.Float32),
                measured_time="time",
                exact_value="value",
            )
            .unique(["stay_id", "measured_time", "code"])
            .collect()
        )
        own_marks = marks.filter(pl.col("subject_id").is_in(shard["meds_subject_id"].implode()))
        data = pl.concat([own_marks, events], how="diagonal")
        data = data.sort("subject_id", "time", "measured_time", "code", "stay_id")
        _publish(meds.DataSchema, data, folder / meds.data_subdirectory / split / f"{number}.parquet")
        labels = shard.select(
            pl.col("meds_subject_id").alias("subject_id"), "prediction_time", LABELS[description["target"]]
        )
        _publish(meds.LabelSchema, labels, folder / "labels" / split / f"{number}.parquet")

    splits = subjects.select(subject_id="meds_subject_id", split="split")
    _publish(meds.SubjectSplitSchema, splits, folder / meds.subject_splits_filepath)
    _publish(meds.CodeMetadataSchema, _codes(description, marks), folder / meds.code_metadata_filepath)
    about = {
        "dataset_name": f"{key.text}{' (synthetic)' if description['synthetic'] else ''}",
        "etl_name": "pave-pipeline",
        "etl_version": version("pave-pipeline"),
        "meds_version": version("meds"),
        "raw_source_id_columns": ["stay_id"],
        "other_extension_columns": ["measured_time", "exact_value"],
    }
    meds.DatasetMetadataSchema.validate(about)
    (folder / meds.dataset_metadata_filepath).write_text(json.dumps(about, indent=2))

    (folder / MANIFEST).parent.mkdir()
    samples.write_parquet(folder / EXPORTED_SAMPLES)
    stays.write_parquet(folder / EXPORTED_STAYS)
    (folder / MANIFEST).write_text(json.dumps(_manifest(study, key, description), indent=2))
    if description["synthetic"]:
        (folder / SYNTHETIC_MARKER).write_text("These patients are synthetic.\n")
    return samples.height


def _subjects(samples: pl.DataFrame, folds: int) -> pl.DataFrame:
    """Each subject's number, shard and split, which is that of the first cross-validation round."""
    split_of = {
        fold: split for split, part in zip(SPLITS, split_folds(folds, 0), strict=True) for fold in part
    }
    # MEDS cannot split a subject, so a cohort that is split by rows is dealt anew.
    fold = (
        pl.col("meds_subject_id") % folds
        if samples.n_unique(["subject_id", "fold"]) > samples["subject_id"].n_unique()
        else pl.col("fold")
    )
    return (
        samples.group_by("subject_id")
        .agg(pl.col("fold").min(), pl.col("events").sum())
        .sort("subject_id")
        .with_columns(meds_subject_id=pl.int_range(pl.len(), dtype=pl.Int64))
        .with_columns(split=fold.replace_strict(split_of, return_dtype=pl.String))
        .with_columns(shard=(pl.col("events").cum_sum() - pl.col("events")).over("split") // EVENTS_PER_SHARD)
        .select("subject_id", "meds_subject_id", "split", "shard")
    )


def _stays(study: Study, key: CohortKey, samples: pl.DataFrame) -> pl.DataFrame:
    """What reading the data set back needs, and no sample may see: how each stay ended."""
    with connect(study.warehouse) as connection:
        stays = connection.sql("FROM stays").pl().join(samples, on="stay_id", how="semi")
    also_on = study.settings.matching.also_on if key.sampler == "matched" else ()
    texts = (pl.col(column).cast(pl.String).fill_null("") for column in also_on)
    stays = stays.select(*STAY_COLUMNS, matched_on=pl.concat_str(pl.lit(""), *texts, separator="|"))
    labels = pl.DataFrame(schema={"stay_id": pl.String, "outcome": pl.Boolean, "onset": pl.Datetime("us")})
    if key.has_labels:
        labels = read_table(study.folder / "labels" / f"{key.task}.parquet")
        labels = labels.select(pl.col("^(stay_id|outcome|onset|onset_latest)$"))
    stays = stays.join(labels, on="stay_id", how="left")
    if key.sampler == "matched":
        # A control has no events past its window. Matched to a later onset, its emptiness would give it away.
        ends = samples.group_by("stay_id").agg(end=pl.max("index_time"))
        outtime = pl.when("outcome").then("outtime").otherwise(pl.min_horizontal("outtime", "end"))
        stays = stays.join(ends, on="stay_id").with_columns(outtime=outtime).drop("end")
    return stays.sort("stay_id")


def _marks(stays: pl.DataFrame) -> pl.DataFrame:
    """Gender, birth and ICU entries. The birth is the one that gives the age at the first entry."""
    codes = Codes()
    stays = stays.sort("intime", "stay_id").with_columns(subject_id="meds_subject_id")
    firsts = stays.filter(pl.col("subject_id").is_first_distinct())
    birth = pl.col("intime").dt.truncate("1d").dt.offset_by(pl.format("-{}y", "age"))
    parts = [
        firsts.drop_nulls("age").select("subject_id", time=birth, code=pl.lit(codes.birth[0])),
        firsts.drop_nulls("gender").select("subject_id", code=f"{codes.gender[0]}//" + pl.col("gender")),
        stays.select("subject_id", "stay_id", time="intime", code=pl.lit(codes.admission[0])),
    ]
    return pl.concat(parts, how="diagonal")


def _codes(description: dict[str, Any], marks: pl.DataFrame) -> pl.DataFrame:
    variables = description["variables"]
    rows = [(name, about["title"], None, about["unit"]) for name, about in variables.items()]
    rows += [(code, None, None, None) for code in marks["code"].unique() if code not in variables]
    schema = {
        "code": pl.String,
        "description": pl.String,
        "parent_codes": pl.List(pl.String),
        "unit": pl.String,
    }
    return pl.DataFrame(rows, schema, orient="row").sort("code")  # type: ignore[arg-type]


def _manifest(study: Study, key: CohortKey, description: dict[str, Any]) -> dict[str, Any]:
    matching = study.settings.matching.model_dump(mode="json", exclude_defaults=True)
    fair = [name for name in study.settings.inputs.fair if name in description["variables"]]
    if "also_on" in matching:
        matching["also_on"] = ["matched_on"]
    return {
        "format": EXPORT_FORMAT,
        "cohort": description,
        "tasks": {key.task: study.task(key.task).timed} if key.has_labels else {},
        "window_tasks": {
            name: asdict(task) for name, task in study.source.window_tasks().items() if name == key.task
        },
        "landmark_hours": key.hours if key.sampler == "landmark" else None,
        "settings": {
            "matching": matching,
            "training": {"folds": description["folds"]},
            "inputs": {"fair": fair} if fair else {},
        },
    }


def _publish(schema: Any, table: pl.DataFrame, path: Path) -> None:
    aligned = schema.align(table.to_arrow())
    schema.validate(aligned)
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        pq.write_table(aligned, file, compression="zstd")
