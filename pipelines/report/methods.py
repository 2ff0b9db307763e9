"""What lies behind the report: data quality, definitions, settings, versions and what was left out."""

import json
import platform
from collections import defaultdict
from collections.abc import Collection, Mapping
from importlib.metadata import distributions

import polars as pl

from pipelines.database import connect
from pipelines.planning.stamps import read_stamp
from pipelines.planning.step import Step
from pipelines.report.blocks import Block, Column, Section, Table, listed, number
from pipelines.report.results import SMALLEST_GROUP, Results, plain
from pipelines.study import Study

LIBRARIES = ("pave-pipeline", "dagster", "duckdb", "polars", "numpy", "scikit-learn", "lightgbm", "torch")
SHOWN_VARIABLES = 60

_OUTCOMES = {
    "mortality": "Death during the ICU stay, or up to {death_after_exit_hours:g} h after it. "
    "One who dies later, on the ward, is a negative at a landmark and in the replay, but never a matched control.",
    "hospital_mortality": "Death at any time in the hospital admission.",
    "sirs": "The first time that {min_criteria} of the four SIRS criteria are met.",
    "sepsis2": "The first time that {min_criteria} of the four SIRS criteria are met, up to "
    "{sirs_after_suspicion_hours:g} h after infection is suspected, which takes a culture with an antibiotic.",
}
_TERMS = {
    "Hold-off": "The hours before the onset from which the model sees nothing: its lead time.",
    "Round": "One turn of cross-validation: training on some folds, choosing on others and testing on the rest.",
    "95% interval": "From a bootstrap over matched sets or patients. It leaves out the luck of training.",
    "Log-odds": "The scale on which explanations add up. Adding 0.7 doubles the odds.",
}


def definition(cohort: Results) -> str:
    key, settings = cohort.key, cohort.study.settings
    if key.sampler == "windows":
        return "Each sample is a window of a recording, labelled with what the source records for it."
    seen = f"The model sees up to {key.observed} h of values that were available by then."
    if key.sampler == "forecast":
        return f"The target is the value measured {key.hours} h after the prediction. {seen}"
    rule = cohort.study.task(key.task).rule
    outcome = _OUTCOMES.get(rule, "The outcome is as the source records it.").format(**dict(settings.labels))
    if key.sampler == "landmark":
        horizon = f", for an onset within {key.horizon} h" if key.horizon else ""
        return f"{outcome} Everyone still at risk {key.hours} h after entry is scored then{horizon}. {seen}"
    matching = settings.matching
    count = " to ".join(map(str, sorted({matching.min_controls, matching.controls})))
    age = f"age (within {matching.age_caliper} years)" if matching.age_caliper else "age"
    free = "free of the outcome up to that time" if matching.risk_set else "who never have the outcome"
    return (
        f"{outcome} Each case has {count} controls of the same "
        f"{listed(['gender', age, *matching.also_on, 'time since entry'])}, {free}. "
        f"The prediction is made {key.hours} h before the onset. {seen}"
    )


def quality_section(study: Study, fresh: Collection[Step]) -> Section:
    if Step("warehouse") not in fresh:
        return Section("", [])
    with connect(study.warehouse) as connection:
        sources = connection.sql("FROM source_tables ORDER BY name").pl()
        quality = connection.sql("FROM quality ORDER BY ALL").pl()
        titles = dict(connection.sql("SELECT variable, title FROM variables").fetchall())
    rules = quality.group_by("effect", "rule").agg(pl.sum("rows")).sort("rows", "rule", descending=True)
    by_variable = (
        quality.group_by("variable")
        .agg(**{e: pl.col("rows").filter(effect=e).sum() for e in ("kept", "dropped", "changed")})
        .filter(pl.col("kept") + pl.col("dropped") >= SMALLEST_GROUP)
        .with_columns(title=pl.col("variable").replace(titles))
        .sort(-pl.col("kept"), "variable")
    )
    counts: dict[str, Column] = {plain(name): number(name) for name in ("kept", "dropped", "changed")}
    detail = [
        Table(
            "Rows of each variable",
            by_variable,
            {"Variable": "title", **counts},
            f"The download has every variable with {SMALLEST_GROUP} or more rows.",
            by_variable.head(SHOWN_VARIABLES).to_dicts(),
        ),
        Table(
            "Source tables", sources, {"Table": "name", "Rows": number("rows"), "Used": number("rows_used")}
        ),
    ]
    summary = Table(
        "What cleaning did to the measurements",
        rules,
        {"Rule": lambda row: plain(row["rule"]), "Effect": "effect", "Rows": number("rows")},
        "Kept and dropped rows add up to the rows read. A changed row is also one of those two.",
    )
    return Section(
        "Data quality", [summary, Section("By variable and source table", detail, folded=True)], "quality"
    )


def methods_section(study: Study, fresh: Collection[Step]) -> Section:
    terms = pl.DataFrame({"term": list(_TERMS), "meaning": list(_TERMS.values())})
    installed = {each.name.lower(): each.version for name in LIBRARIES for each in distributions(name=name)}
    installed["Python"] = platform.python_version()
    versions = pl.DataFrame({"software": list(installed), "version": list(installed.values())})
    settings = Table(
        "As each step was built",
        _settings(study, fresh),
        {"Step": "step", "For": "for", "Settings": "settings"},
    )
    blocks: list[Block] = [
        Table("Terms", terms, {"Term": "term", "Meaning": "meaning"}),
        Section("Settings", [settings], folded=True),
        Section(
            "Versions",
            [
                Table(
                    "Installed when this page was written",
                    versions,
                    {"Software": "software", "Version": "version"},
                )
            ],
            folded=True,
        ),
    ]
    return Section("Definitions, settings and versions", blocks, "methods")


def _settings(study: Study, fresh: Collection[Step]) -> pl.DataFrame:
    """From the steps' own stamps, so that no setting can change without making the report stale."""
    parts: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    for step in fresh:
        stamp = read_stamp(study, step)
        used = stamp.parts.get("settings", {}) if stamp else {}
        # The source's other settings may hold paths.
        used = {
            k: v
            for k, v in used.items()
            if v is not None and (k == "source.kind" or not k.startswith("source."))
        }
        if used:
            text = ", ".join(
                f"{k.split('.')[-1]} = {json.dumps(v, ensure_ascii=False)}" for k, v in used.items()
            )
            parts[step.asset, text] += step.partition[-1:]
    rows = [(plain(asset), ", ".join(dict.fromkeys(names)), text) for (asset, text), names in parts.items()]
    return pl.DataFrame(rows, dict.fromkeys(("step", "for", "settings"), pl.String), orient="row")


def left_out_section(study: Study, left_out: Mapping[str, str]) -> Section:
    steps = defaultdict(list)
    for step, reason in left_out.items():
        for path, words in ((study.source.path, "SOURCE"), (study.folder, "STUDY")):
            reason = reason.replace(str(path), words)
        steps[reason].append(step)
    table = pl.DataFrame({"reason": list(steps), "steps": [", ".join(names) for names in steps.values()]})
    return Section(
        "What was left out", [Table("Steps", table, {"Why": "reason", "Steps": "steps"})], "left-out"
    )
