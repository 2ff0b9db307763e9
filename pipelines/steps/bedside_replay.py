"""A matched cohort's models to the alerts that they would have raised on unmatched stays."""

import polars as pl

from pave_model.crossval import split_folds
from pave_model.files import read_document
from pave_model.rounds import Ensemble, load_rounds
from pipelines.cohorts.attrition import Attrition
from pipelines.cohorts.datasets import datasets_of
from pipelines.cohorts.flags import apply_code_status
from pipelines.cohorts.streams import refuse_too_long
from pipelines.database import connect
from pipelines.evaluation.replay import alert_table, choose_stays, hourly_samples
from pipelines.evaluation.scores import trained_models
from pipelines.files import read_table, write_tables
from pipelines.planning.step import Built, Work


def build(work: Work, cohort: str) -> Built:
    study, settings, folder = work.study, work.study.settings, work.study.cohort_folder(cohort)
    task, training, replay = study.cohort(cohort).task, settings.training, settings.evaluation
    history = settings.matching.min_history_hours
    labels = read_table(study.folder / "labels" / f"{task}.parquet")
    run_of = {
        fold: run
        for run in range(training.rounds or training.folds)
        for fold in split_folds(training.folds, run)[2]
    }
    models = {
        name: load_rounds(study.model_folder(cohort, name), training.device)
        for name in trained_models(work.collected, cohort)
    }
    scored = []
    with connect(study.warehouse) as connection:
        stays = (
            connection.sql("FROM stays").pl().join(labels.select("stay_id", "outcome", "onset"), on="stay_id")
        )
        samples = read_table(folder / "samples.parquet")
        stays = choose_stays(
            stays, samples, training.folds, set(run_of), replay.replay_stays, history, settings.seed
        )
        hours = apply_code_status(
            connection, hourly_samples(stays, history), study.task(task).rule, Attrition()
        )
        for part, data in datasets_of(connection, hours, read_document(folder / "cohort.json")):
            refuse_too_long(part)
            # An hour with nothing measured raises no alert.
            part = part.with_columns(run=pl.col("fold").replace_strict(run_of), has_events=data.lengths > 0)
            for (run,), rows in part.with_row_index().partition_by("run", as_dict=True).items():
                inputs = data.take(rows["index"].to_numpy())
                rows = rows.select("stay_id", "weight", "outcome", "onset", "prediction_time", "has_events")
                for name, rounds in models.items():
                    score = pl.when("has_events").then(
                        pl.Series(Ensemble([rounds[run]]).scores(inputs), dtype=pl.Float64)
                    )
                    scored.append(rows.with_columns(model=pl.lit(name), score=score))
    replayed = hours.unique("stay_id")
    sizes = {"stays": replayed.height, "cases": int(replayed["outcome"].sum()), "hours": hours.height}
    tables = [
        alert_table(rows, replay.alert_window_hours, replay.snooze_hours).select(
            pl.lit(name).alias("model"), pl.all(), **sizes
        )
        for (name,), rows in pl.concat(scored).partition_by("model", as_dict=True).items()
    ]
    return write_tables(work.out, {"replay": pl.concat(tables)})
