"""A task's matched cohorts to a comparison across hold-offs, on all samples and on those that they share."""

from collections import defaultdict
from dataclasses import replace
from functools import reduce

import numpy as np
import polars as pl

from pave_model.evaluation.comparison import Comparison
from pipelines import schemas
from pipelines.checks import check_schemas
from pipelines.cohorts.keys import CohortKey
from pipelines.evaluation.scores import read_scores
from pipelines.files import read_table, write_tables
from pipelines.planning.step import Built, Work


def build(work: Work, task: str) -> Built:
    study, settings = work.study, work.study.settings
    by_observed: defaultdict[int, list[CohortKey]] = defaultdict(list)
    for key in map(study.cohort, {step.partition[0] for step in work.collected}):
        by_observed[key.observed].append(key)
    parts = []
    for keys in by_observed.values():
        ids = [
            read_table(study.cohort_folder(key.text) / "samples.parquet")["sample_id"].to_numpy()
            for key in keys
        ]
        shared = reduce(np.intersect1d, ids)
        for key, own in zip(keys, ids, strict=True):
            scores = read_scores(study, key.text, work.collected)
            for basis, kept in (("all", own), ("shared", shared)):
                among = {
                    name: scored.where(np.isin(scored.sample_id, kept)) for name, scored in scores.items()
                }
                metrics = Comparison(among, "binary", settings.evaluation.bootstrap, settings.seed).metrics()
                about = {
                    "cohort": pl.lit(key.text),
                    "observed": pl.lit(key.observed),
                    "hold_off": pl.lit(key.hours),
                }
                parts.append(
                    pl.DataFrame(metrics).with_columns(**about, basis=pl.lit(basis), samples=len(kept))
                )
    table = pl.concat(parts).filter(pl.col("metric").is_in(["auroc", "auprc"]))
    table = table.sort("observed", "hold_off", "cohort", maintain_order=True)
    return replace(
        write_tables(work.out, {task: table}), checks={"schema": check_schemas((schemas.FIGURES, [table]))}
    )
