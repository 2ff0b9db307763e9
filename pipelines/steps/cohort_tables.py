"""A cohort to the tables that describe it."""

import polars as pl

from pave_model.files import read_document
from pipelines.database import connect
from pipelines.evaluation import tables
from pipelines.files import read_table, write_tables
from pipelines.planning.step import Built, Work


def build(work: Work, cohort: str) -> Built:
    study, folder = work.study, work.study.cohort_folder(cohort)
    key, description = study.cohort(cohort), read_document(folder / "cohort.json")
    samples = tables.with_groups(read_table(folder / "samples.parquet"), description)
    samples = samples.with_columns(
        pl.lit(None, pl.Boolean).alias(flag) for flag in description.get("not_recorded", ())
    )
    written = {
        "characteristics": tables.characteristics(samples),
        "variables": tables.variable_summary(samples, pl.scan_parquet(folder / "events.parquet", glob=False)),
    }
    if key.has_labels:
        written["balance"] = tables.case_control_balance(samples)
    if key.sampler == "matched":
        with connect(study.warehouse) as connection:
            stays = connection.sql("FROM stays").pl()
        labels, sets = (
            read_table(study.folder / kind / f"{key.task}.parquet") for kind in ("labels", "sets")
        )
        history = study.settings.matching.min_history_hours
        written["unmatched_cases"] = tables.lost_case_balance(stays, labels, sets, samples, history)
    return write_tables(work.out / "tables", written)
