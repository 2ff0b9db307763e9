"""Tables that describe a cohort: the paper's Tables 1 and 2, and how comparable its groups are."""

from typing import Any

import polars as pl

from pave_model.data import GENDERS
from pipelines.cohorts.times import hours_to

FLAGS = {
    "do_not_resuscitate": "Do not resuscitate",
    "infection_suspected": "Infection already suspected",
    "sirs_met": "SIRS already met",
}


def with_groups(samples: pl.DataFrame, cohort: dict[str, Any]) -> pl.DataFrame:
    """Name each sample's class in `group`."""
    if not cohort.get("classes"):
        return samples.with_columns(group=pl.lit("all"))
    names = dict(enumerate(cohort["classes"]))
    return samples.with_columns(group=pl.col("label").replace_strict(names, return_dtype=pl.String))


def is_female() -> pl.Expr:
    """Null throughout where the source's codes do not say which gender is which."""
    gender = pl.col("gender")
    return pl.when(gender.is_in(GENDERS).mean() > 0.75).then(gender == "F")


def characteristics(samples: pl.DataFrame) -> pl.DataFrame:
    """Table 1: one row for each group."""
    figures = {
        "samples": pl.len(),
        "patients": pl.n_unique("subject_id"),
        "female_share": pl.mean("is_female"),
        "age_mean": pl.mean("age"),
        "age_sd": pl.std("age"),
        "hours_since_entry_median": hours_to("prediction_time").median(),
        "events_mean": pl.mean("events"),
    }
    samples = samples.with_columns(is_female=is_female())
    return samples.sort("label", "sample_id").group_by("group", maintain_order=True).agg(**figures)


def variable_summary(samples: pl.DataFrame, events: pl.LazyFrame) -> pl.DataFrame:
    """Table 2: how often each variable is measured in each group, and the quartiles of each sample's mean."""
    by_sample = events.group_by("sample_id", "variable").agg(pl.mean("value"), count=pl.len())
    sizes = samples.select("sample_id", "group", size=pl.len().over("group"))
    return (
        by_sample.collect(engine="streaming")
        .join(sizes, on="sample_id")
        .group_by("variable", "group")
        .agg(
            samples=pl.len(),
            share_measured=pl.len() / pl.first("size"),
            events_per_sample=pl.sum("count") / pl.first("size"),
            **{
                name: pl.col("value").quantile(share, "linear").round(6)
                for name, share in (("lower_quartile", 0.25), ("median", 0.5), ("upper_quartile", 0.75))
            },
        )
        .sort("variable", "group")
    )


def case_control_balance(samples: pl.DataFrame) -> pl.DataFrame:
    traits = {
        "Hours from entry to prediction": hours_to("prediction_time"),
        "Events in the window": pl.col("events"),
        **{title: pl.col(flag) for flag, title in FLAGS.items() if flag in samples.columns},
    }
    return _balance(samples, pl.col("label") == 1, traits, "cases", "controls")


def lost_case_balance(
    stays: pl.DataFrame, labels: pl.DataFrame, sets: pl.DataFrame, samples: pl.DataFrame, min_history: float
) -> pl.DataFrame:
    """The cohort's cases beside those that were offered for matching and found too few controls."""
    offered = (
        labels.filter("outcome")
        .select("stay_id", "onset")
        .join(stays, on="stay_id")
        .filter(hours_to("onset") > min_history, pl.col("age").is_not_null(), pl.col("gender").is_not_null())
        .sort("subject_id", "intime", "stay_id")
        .filter(pl.col("subject_id").is_first_distinct())
    )
    kept, matched = (pl.col("stay_id").is_in(t.filter(label=1)["stay_id"].implode()) for t in (samples, sets))
    traits = {"Hours from entry to onset": hours_to("onset"), "Hours in the ICU": hours_to("followup_end")}
    return _balance(offered.filter(kept | ~matched), kept, traits, "kept", "unmatched")


def _balance(
    table: pl.DataFrame, is_first: pl.Expr, more_traits: dict[str, pl.Expr], first: str, second: str
) -> pl.DataFrame:
    """Each trait's mean in two groups, and the difference in pooled standard deviations."""
    traits = {"Age": pl.col("age"), "Female": is_female()}
    traits |= {f"Site: {site}": pl.col("site") == site for site in table["site"].drop_nulls().unique().sort()}
    rows = [table.select(trait=pl.lit("Count"), **{first: is_first.sum(), second: (~is_first).sum()})]
    for title, trait in (traits | more_traits).items():
        one, other = (trait.cast(pl.Float64).filter(side) for side in (is_first, ~is_first))
        gap, spread = one.mean() - other.mean(), ((one.var() + other.var()) / 2).sqrt()
        difference = pl.when(gap == 0).then(0.0).when(spread > 0).then(gap / spread)
        means = {first: one.mean(), second: other.mean()}
        rows.append(table.select(trait=pl.lit(title), **means, standardized_difference=difference))
    return pl.concat(rows, how="diagonal_relaxed")


def subgroup_members(samples: pl.DataFrame) -> dict[tuple[str, str], Any]:
    """The sample ids of each (attribute, value) that performance is reported for."""
    age = pl.col("age")
    attributes = {
        "Gender": pl.col("gender"),
        "Age": pl.coalesce(
            pl.when(age < limit).then(pl.lit(name))
            for limit, name in ((45, "0 to 44"), (65, "45 to 64"), (80, "65 to 79"), (200, "80 or more"))
        ),
        "Site": pl.col("site"),
        **{
            title: pl.when(flag).then(pl.lit("yes")).otherwise(pl.lit("no"))
            for flag, title in FLAGS.items()
            if flag in samples.columns
        },
    }
    members: dict[tuple[str, str], Any] = {}
    for attribute, value in attributes.items():
        groups = samples.group_by(value=value.fill_null("unknown")).agg("sample_id").sort("value")
        if groups.height > 1:
            members |= {(attribute, name): ids for name, ids in groups.rows()}
    return members
