"""Matched sets to a cohort: its samples, their events, and the account of who was left out."""

import json

from pipelines import schemas
from pipelines.checks import (
    batches_of,
    check_matched,
    check_no_future_events,
    check_one_fold,
    check_schemas,
    columns_of,
)
from pipelines.cohorts.attrition import Attrition
from pipelines.cohorts.flags import apply_flags
from pipelines.cohorts.matched import hold_off, keep_whole_sets, retention
from pipelines.cohorts.streams import choose_variables, cut_streams, write_streams
from pipelines.database import connect
from pipelines.files import read_table
from pipelines.planning.step import Built, Work


def build(work: Work, cohort: str) -> Built:
    study, matching = work.study, work.study.settings.matching
    key = study.cohort(cohort)
    task = study.task(key.task)
    labels = read_table(study.folder / "labels" / f"{key.task}.parquet")
    sets = read_table(study.folder / "sets" / f"{key.task}.parquet")
    attrition = Attrition.read(study.folder / "sets" / f"{key.task}.attrition.csv")
    events = work.out / "events.parquet"
    with connect(study.warehouse) as connection:
        stays = connection.sql("FROM stays").pl()
        variables = choose_variables(
            connection, study.settings.inputs.variables.get(key.task), task.vitals_only
        )
        samples = hold_off(sets, key.hours, matching, attrition)
        samples = apply_flags(connection, samples, labels, task.rule, attrition)
        counts = cut_streams(connection, samples, key.observed_hours, variables["variable"].to_list())
        samples = attrition.record("At least one event in the window", samples.join(counts, on="sample_id"))
        samples = keep_whole_sets(samples, matching, attrition).sort("sample_id")
        write_streams(connection, samples, events)
    samples.write_parquet(work.out / "samples.parquet")
    attrition.table.write_csv(work.out / "attrition.csv")
    retention(stays, labels, sets, samples).write_csv(work.out / "retention.csv")
    description = {
        "format": 1,
        "key": cohort,
        "target": "binary",
        "classes": ["control", "case"],
        "window_hours": float(key.observed_hours),
        "folds": study.settings.training.folds,
        "synthetic": study.source.is_synthetic,
        "variables": variables.drop("is_vital").rows_by_key("variable", named=True, unique=True),
    }
    (work.out / "cohort.json").write_text(json.dumps(description, indent=2))
    checks = {
        "schema": check_schemas(
            (schemas.SAMPLES, [samples]),
            (schemas.STREAMS, batches_of(events)),
            (schemas.ATTRITION, [attrition.table]),
        ),
        "no_future_events": check_no_future_events(samples, events),
        "one_fold": check_one_fold(samples),
        "matched": check_matched(samples, stays, labels, matching),
    }
    set_count = samples["set_id"].n_unique()
    summary = {
        "rows": samples.height,
        "sets": set_count,
        "events": int(samples["events"].sum()),
        "size": f"{samples.height:,} in {set_count:,} sets",
    }
    return Built(summary, columns_of(work.out / "samples.parquet"), checks)
