"""Matched sets: each case with controls of its gender, age and site, at the same hours since ICU entry."""

from datetime import timedelta

import numpy as np
import polars as pl
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from pipelines.cohorts.attrition import Attrition
from pipelines.cohorts.folds import deal_folds
from pipelines.cohorts.settings import Matching
from pipelines.cohorts.times import at_risk_until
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
    drawn = pl.col("row").is_in(members["row"].implode())
    attrition.record(
        f"Case found at least {settings.min_controls} matching control{'s' * (settings.min_controls > 1)}",
        pool.filter(drawn | (pl.col("label") == 0)),
    )
    attrition.record("A case, or drawn as a control", pool.filter(drawn))
    members = members.with_row_index("sample_id").join(pool.drop("label"), on="row").sort("sample_id")
    if settings.risk_set:
        attrition.restart("Samples: a case can also be a control before its onset", members)
    group = _linked_sets(members)
    # Dealt in order of onset, since a longer hold-off takes away the earliest sets.
    fold = deal_folds(len(np.unique(group)), folds, rng)[group]
    return members.select(
        pl.col("sample_id").cast(pl.Int64), "set_id", "subject_id", "stay_id", "label", "age", "gender", "site",
        "intime", index_time=pl.col("intime") + pl.duration(microseconds="set_elapsed"), group_id=group, fold=fold,
    )  # fmt: skip


def _eligible(
    stays: pl.DataFrame,
    labels: pl.DataFrame,
    never_controls: pl.DataFrame,
    settings: Matching,
    attrition: Attrition,
) -> pl.DataFrame:
    is_case, onset, intime = pl.col("label") == 1, pl.col("onset"), pl.col("intime")
    pool = stays.join(labels.select("stay_id", "onset", label=pl.col("outcome").cast(pl.Int32)), on="stay_id")
    # Everything seeded follows this order, never that of the files.
    pool = pool.sort("subject_id", "intime", "stay_id").with_columns(
        had_outcome=is_case.cum_sum().over("subject_id") > pl.col("label"),
        ever_has_outcome=pl.col("subject_id").is_in(never_controls["subject_id"].implode())
        | is_case.any().over("subject_id"),
    )
    history = timedelta(hours=settings.min_history_hours)
    rules = {
        "Age and gender are known": pl.col("age").is_not_null() & pl.col("gender").is_not_null(),
        f"Any onset is known, and over {settings.min_history_hours:g} h after ICU entry": ~is_case
        | (onset > intime + history),
        "A case is its patient's first": ~is_case | pl.struct("subject_id", "label").is_first_distinct(),
    }
    barred = pl.col("had_outcome" if settings.risk_set else "ever_has_outcome")
    rules[f"A control has no outcome in any {'earlier ' * settings.risk_set}stay"] = is_case | ~barred
    for step, keep in rules.items():
        pool = attrition.record(step, pool.filter(keep))
    return pool.with_row_index("row").with_columns(
        is_candidate=~barred,
        to_onset=(onset - intime).dt.total_microseconds(),
        at_risk=(at_risk_until(is_case) - intime).dt.total_microseconds(),
        patient=pl.col("subject_id").rle_id(),
        stratum=pl.col("row").min().over(*dict.fromkeys(("gender", *settings.also_on))),
    )


def _draw_sets(pool: pl.DataFrame, settings: Matching, rng: np.random.Generator) -> pl.DataFrame:
    patient, age, at_risk = (pool[name].to_numpy() for name in ("patient", "age", "at_risk"))
    by_stratum_and_age = {
        key: group["row"].to_numpy()
        for key, group in pool.filter("is_candidate").partition_by("stratum", "age", as_dict=True).items()
    }
    no_rows = np.empty(0, dtype=np.uint32)
    caliper = min(settings.age_caliper, 150)
    is_free = np.ones(pool.height, dtype=bool)
    cases = pool.filter(label=1)
    # Late onsets have the fewest candidates, so they choose first.
    order = np.lexsort((rng.random(cases.height), -cases["to_onset"].to_numpy()))
    members: list[tuple[int, int, int, int]] = []
    set_id = 0
    for case, stratum, case_age, onset in (
        cases[order].select("row", "stratum", "age", "to_onset").iter_rows()
    ):
        ages = range(case_age - caliper, case_age + caliper + 1)
        rows = np.sort(np.concatenate([by_stratum_and_age.get((stratum, years), no_rows) for years in ages]))
        rows = rows[is_free[patient[rows]] & (at_risk[rows] >= onset) & (patient[rows] != patient[case])]
        first_fitting = rows[np.unique(patient[rows], return_index=True)[1]]
        if len(first_fitting) < settings.min_controls:
            continue
        # A fresh draw for each case: one fixed ranking would favour stays that are about to end.
        distance = np.abs(age[first_fitting] - case_age) + rng.random(len(first_fitting))
        controls = first_fitting[np.argsort(distance)[: settings.controls]]
        is_free[patient[controls]] = False
        members += [(set_id, row, int(row == case), onset) for row in (case, *controls.tolist())]
        set_id += 1
    schema = {"set_id": pl.Int64, "row": pl.UInt32, "label": pl.Int32, "set_elapsed": pl.Int64}
    return pl.DataFrame(members, schema=schema, orient="row")


def _linked_sets(members: pl.DataFrame) -> np.ndarray:
    """Each member's group: its set, and with risk sets every set that shares a patient with that one."""
    sets = members["set_id"].to_numpy()
    first_sets = members.select(pl.col("set_id").min().over("patient")).to_series().to_numpy()
    count = members["set_id"].n_unique()
    links = coo_array((np.ones(len(sets)), (sets, first_sets)), shape=(count, count))
    return connected_components(links, directed=False)[1].astype(np.int64)[sets]
