"""A sampler's draw to a cohort: its samples, their events, and the account of who was left out."""

from importlib import import_module

import polars as pl

from pave_model.files import write_document
from pipelines import schemas
from pipelines.checks import batches_of, check_no_future_events, check_schemas, columns_of
from pipelines.cohorts.inputs import describe_inputs, summarise_streams
from pipelines.cohorts.leakage import refuse_give_aways
from pipelines.cohorts.samplers.base import Sampler
from pipelines.cohorts.streams import cut_streams, refuse_too_long, too_long, write_streams
from pipelines.database import connect
from pipelines.planning.step import Built, Work


def build(work: Work, cohort: str) -> Built:
    study = work.study
    key = study.cohort(cohort)
    events = work.out / "events.parquet"
    with connect(study.warehouse) as connection:
        sampler: Sampler = import_module(key.sampler_module).SAMPLER(study, key, connection)
        samples, variables = sampler.draw(), sampler.variables()
        names = variables["variable"].to_list()
        counts = cut_streams(connection, samples, sampler.observed_hours, names)
        samples = sampler.attrition.record(
            "At least one event in the window", samples.join(counts, on="sample_id")
        )
        if not study.source.learnt:
            refuse_too_long(samples)
        elif samples["is_too_long"].any():
            samples = sampler.attrition.record(
                f"Left out: {too_long()}", samples.filter(~pl.col("is_too_long"))
            )
        samples = sampler.finish(samples.drop("is_too_long")).sort("sample_id")
        summarise_streams(connection, samples)
        if key.has_labels:
            refuse_give_aways(connection, cohort, study.settings.inputs.fair)
        about, inputs = sampler.describe(), describe_inputs(connection, samples, set(names))
        write_streams(connection, samples, events)
    samples.write_parquet(work.out / "samples.parquet")
    attrition = sampler.attrition.table
    for name, table in {"attrition.csv": attrition, **sampler.own_tables(samples)}.items():
        table.write_csv(work.out / name)
    description = {
        "key": cohort,
        "sampler": key.sampler,
        "target": study.target(key),
        **about,
        "window_hours": float(sampler.observed_hours),
        "folds": study.settings.training.folds,
        "synthetic": study.source.is_synthetic,
        "variables": variables.drop("is_vital").rows_by_key("variable", named=True, unique=True),
        **inputs,
    }
    write_document(work.out / "cohort.json", description)
    tables = (
        (schemas.SAMPLES, [samples]),
        (schemas.STREAMS, batches_of(events)),
        (schemas.ATTRITION, [attrition]),
    )
    checks = {
        "schema": check_schemas(*tables),
        "no_future_events": check_no_future_events(samples, events),
        **sampler.check(samples),
    }
    summary = {"rows": samples.height, "events": int(samples["events"].sum()), "size": sampler.size(samples)}
    return Built(summary, columns_of(work.out / "samples.parquet"), checks)
