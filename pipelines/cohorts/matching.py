"""Matched sets: each case with controls of its gender, age and site, at the same hours since ICU entry."""

from datetime import timedelta

import numpy as np
import polars as pl

from pipelines.cohorts.attrition import Attrition
from pipelines.cohorts.folds import deal_folds
from pipelines.cohorts.settings import Matching
from pipelines.errors import RefusedError, unknown


def match(
    stays: pl.DataFrame,
    labels: pl.DataFrame,
    never_controls: pl.DataFrame,
    settings: Matching,
    folds: int,
    seed: int,
    attrition: Attrition,
) -> pl.DataFrame:
    """One row for each member of each set. Sets are numbered from the latest onset to the earliest."""
    for column in settings.also_on:
        if column not in stays.columns:
            raise RefusedError(f"[matching] also_on: {unknown('column of stays', column, stays.columns)}")
    pool = _eligible(stays, labels, never_controls, settings, attrition)
    rng = np.random.default_rng(seed)
    members = _draw_sets(pool, settings, rng)
    matched_case = pl.col("row").is_in(members["row"].implode())
    attrition.record(
        f"Case found at least {settings.min_controls} matching control{'s' * (settings.min_controls > 1)}",
        pool.filter(matched_case | (pl.col("label") == 0)),
    )
    attrition.record("A case, or drawn as a control", pool.filter(matched_case))
    # Dealt in order of onset, since a longer hold-off takes away the earliest sets.
    fold_of_set = deal_folds(members["set_id"].n_unique(), folds, rng)
    return (
        members.with_columns(fold=fold_of_set[members["set_id"].to_numpy()])
        .with_row_index("sample_id")
        .join(pool, on="row")
        .with_columns(
            pl.col("sample_id").cast(pl.Int64),
            index_time=pl.col("intime") + pl.duration(microseconds="set_elapsed"),
        )
        .select(
            "sample_id", "set_id", "subject_id", "stay_id", "label", "age", "gender", "site", "intime",
            "index_time", "fold",
        )
        .sort("sample_id")
    )  # fmt: skip


def _eligible(
    stays: pl.DataFrame,
    labels: pl.DataFrame,
    never_controls: pl.DataFrame,
    settings: Matching,
    attrition: Attrition,
) -> pl.DataFrame:
    is_case = pl.col("label") == 1
    pool = stays.join(labels.select("stay_id", "onset", label=pl.col("outcome").cast(pl.Int32)), on="stay_id")
    # Everything seeded follows this order, never that of the files.
    pool = pool.sort("subject_id", "intime", "stay_id")
    history = timedelta(hours=settings.min_history_hours)
    rules = {
        "Age and gender are known": pl.col("age").is_not_null() & pl.col("gender").is_not_null(),
        f"Any onset is known, and over {settings.min_history_hours:g} h after ICU entry": ~is_case
        | (pl.col("onset") > pl.col("intime") + history),
        "A case is its patient's first": ~is_case | pl.struct("subject_id", "label").is_first_distinct(),
        "A control never has the outcome, in any stay": is_case
        | ~(
            pl.col("subject_id").is_in(never_controls["subject_id"].implode())
            | is_case.any().over("subject_id")
        ),
    }
    for step, keep in rules.items():
        pool = attrition.record(step, pool.filter(keep))
    # A patient who dies at the index time is not alive then.
    last_moment = pl.min_horizontal("followup_end", pl.col("death_time") - timedelta(microseconds=1))
    return pool.with_row_index("row").with_columns(
        elapsed=(
            pl.when(is_case).then("onset").otherwise(last_moment) - pl.col("intime")
        ).dt.total_microseconds(),
        patient=pl.col("subject_id").rle_id(),
        stratum=pl.col("row").min().over(*dict.fromkeys(("gender", *settings.also_on))),
    )


def _draw_sets(pool: pl.DataFrame, settings: Matching, rng: np.random.Generator) -> pl.DataFrame:
    patient, age, elapsed = (pool[name].to_numpy() for name in ("patient", "age", "elapsed"))
    by_stratum_and_age = {
        key: group["row"].to_numpy()
        for key, group in pool.filter(label=0).partition_by("stratum", "age", as_dict=True).items()
    }
    no_rows = np.empty(0, dtype=np.uint32)
    caliper = min(settings.age_caliper, 150)
    is_free = np.ones(pool.height, dtype=bool)
    cases = pool.filter(label=1)
    # Late onsets have the fewest candidates, so they choose first.
    order = np.lexsort((rng.random(cases.height), -cases["elapsed"].to_numpy()))
    members: list[tuple[int, int, int]] = []
    set_id = 0
    for case, stratum, case_age, onset in cases[order].select("row", "stratum", "age", "elapsed").iter_rows():
        ages = range(case_age - caliper, case_age + caliper + 1)
        rows = np.sort(np.concatenate([by_stratum_and_age.get((stratum, years), no_rows) for years in ages]))
        rows = rows[is_free[patient[rows]] & (elapsed[rows] >= onset)]
        first_fitting = rows[np.unique(patient[rows], return_index=True)[1]]
        if len(first_fitting) < settings.min_controls:
            continue
        # A fresh draw for each case: one fixed ranking would favour stays that are about to end.
        distance = np.abs(age[first_fitting] - case_age) + rng.random(len(first_fitting))
        controls = first_fitting[np.argsort(distance)[: settings.controls]]
        is_free[patient[controls]] = False
        members += [(set_id, row, onset) for row in (case, *controls.tolist())]
        set_id += 1
    schema = {"set_id": pl.Int64, "row": pl.UInt32, "set_elapsed": pl.Int64}
    return pl.DataFrame(members, schema=schema, orient="row")
