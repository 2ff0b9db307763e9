"""The report's opening: how well, how early, from which patterns, and for what share of the cases."""

import polars as pl

from pipelines.report.blocks import Block, Card, Row, Section, counted, span, written
from pipelines.report.importance import importances
from pipelines.report.patterns import leading_signs
from pipelines.report.performance import paired_gains
from pipelines.report.replay import QUOTED_THRESHOLD, replay_table
from pipelines.report.results import DRAWN_MODELS, METRIC_TITLES, MODEL_TITLES, SHORTCUTS, Results

FEWEST_TO_JUDGE = 30
FEWEST_RECORDED_SUBJECTS = 10
FEWEST_TO_REPLAY = 20

ROW_SPLIT = (
    "Split by rows: windows of the same subject are in both training and testing, "
    "so these figures overstate what a new subject would get."
)


def answer_section(cohorts: list[Results]) -> Section:
    notes = []
    if any(cohort.target == "binary" for cohort in cohorts):
        notes.append(
            "AUROC is the chance that a case scores above a control: 0.5 is a coin toss and 1 is perfect."
        )
    notes.append(
        "Brackets hold 95% intervals. A shortcut predicts from something trivial, such as how often a patient "
        "was measured; a model that does not beat the shortcuts has shown nothing about the patient's state."
    )
    if any(cohort.key.sampler == "matched" for cohort in cohorts):
        notes.append(
            "A matched score is not a bedside risk: matching makes the outcome far more common than on a real "
            "unit, and scores each patient at one chosen moment."
        )
    blocks: list[Block] = [*map(_card, cohorts), " ".join(notes)]
    return Section("The answer", blocks if cohorts else ["No cohort is up to date yet."], "answer")


def _card(cohort: Results) -> Card:
    too_small = _too_small(cohort)
    facts = {
        "How well": _how_well(cohort, can_judge=not too_small),
        "How early": _how_early(cohort),
        "From what": _from_what(cohort),
        "For whom": _for_whom(cohort),
    }
    cautions = [too_small, ROW_SPLIT if cohort.splits_rows else ""]
    return Card(
        cohort.title, cohort.name, list(filter(None, cautions)), {k: v for k, v in facts.items() if v}
    )


def _too_small(cohort: Results) -> str:
    tested, fewest = cohort.tested, FEWEST_TO_JUDGE
    if tested.is_empty():
        return "This cohort is empty. Its flow diagram shows where the stays were left out."
    groups = {"patient": tested}
    if cohort.target == "binary":
        groups = {"case": tested.filter(label=1), "control": tested.filter(label=0)}
    elif cohort.key.sampler == "windows":
        groups, fewest = {"subject": tested}, FEWEST_RECORDED_SUBJECTS
    count, noun = min((rows["subject_id"].n_unique(), noun) for noun, rows in groups.items())
    if count >= fewest:
        return ""
    return f"Too small to judge a model: only {counted(count, noun)} to test on, where it takes at least {fewest}."


def _how_well(cohort: Results, can_judge: bool) -> list[str]:
    comparison = cohort.evaluation("comparison")
    if comparison is None:
        return ["No model has been evaluated."]
    rows = comparison.filter(metric=cohort.metric).drop_nulls("estimate")
    rows = rows.sort("estimate", descending=cohort.target != "regression", maintain_order=True)
    shortcuts = rows.filter(pl.col("model").is_in(list(SHORTCUTS))).to_dicts()
    ranked = rows.filter(~pl.col("model").is_in(list(SHORTCUTS))).to_dicts()
    if not ranked:
        return ["No model has been evaluated."]
    gains = paired_gains(cohort)
    by_name = {row["model"]: row for row in ranked}
    verdicts = {name: _against_shortcuts(name, shortcuts, gains) for name in by_name}
    quoted = [name for name in MODEL_TITLES if name in by_name]
    sentences = []
    if len(quoted) > DRAWN_MODELS:
        quoted = list(dict.fromkeys([quoted[0], ranked[0]["model"]]))
        beating = (
            f"{sum(v == _BEATS for v in verdicts.values()) or 'none'} beat every shortcut, and " * can_judge
        )
        sentences.append(
            f"Of {len(ranked)} models, {beating}{MODEL_TITLES[quoted[-1]]} scored best. "
            "It was picked after testing, so its figure is optimistic."
        )
    metric = (
        METRIC_TITLES[cohort.metric] if cohort.target == "binary" else METRIC_TITLES[cohort.metric].lower()
    )
    for name in quoted:
        verdict = f" {verdicts[name]}" if can_judge and shortcuts else ""
        row = by_name[name]
        # The interval leaves out the luck of training, which shows only in the rounds' spread.
        if can_judge and row["sd"] and row["low"] is not None and row["sd"] > row["high"] - row["low"]:
            verdict += f" Its rounds differ widely (standard deviation {row['sd']:.2f})."
        sentences.append(f"{MODEL_TITLES[name]}: {metric} {_figure(cohort, row)}.{verdict}")
    for row in shortcuts[:1]:
        sentences.append(f"Strongest shortcut, {_inline(row['model'])}: {_figure(cohort, row)}.")
    return sentences


_BEATS = "It beats every shortcut."


def _against_shortcuts(model: str, shortcuts: list[Row], gains: dict[tuple[str, str], Row]) -> str:
    """From the paired intervals. A pair that has none is not counted as beaten."""
    paired = [(row["model"], gains.get((model, row["model"]), {})) for row in shortcuts]
    for name, gain in paired:
        if (gain.get("high") or 0) < 0:
            return f"It is worse than a shortcut ({_inline(name)})."
    for name, gain in paired:
        if not (gain.get("low") or 0) > 0:
            return f"It does not clearly beat a shortcut ({_inline(name)})."
    return _BEATS


def _inline(shortcut: str) -> str:
    title = SHORTCUTS[shortcut]
    return title if title[:2].isupper() else title[0].lower() + title[1:]


def _figure(cohort: Results, row: Row) -> str:
    unit = f" {cohort.unit}" if cohort.target == "regression" else ""
    interval = span(row["low"], row["high"], ".2f")
    return f"{row['estimate']:.2f}{unit}" + (f" ({interval})" if interval else "")


def _how_early(cohort: Results) -> list[str]:
    replay = replay_table(cohort)
    if replay is None or replay["cases"][0] < FEWEST_TO_REPLAY:
        is_matched = cohort.key.sampler == "matched" and cohort.models()
        return [f"From what was known {cohort.key.hours} h before the onset."] if is_matched else []
    row = replay.sort((pl.col("threshold") - QUOTED_THRESHOLD).abs(), maintain_order=True).row(0, named=True)
    opening = (
        f"Replayed hourly on {counted(row['stays'], 'unmatched stay')} ({row['cases']:,} of them cases), "
        f"alerting at a score of {row['threshold']:g}, {row['title']}"
    )
    if row["precision"] is None:
        return [f"{opening} raised no alert."]
    lead = "" if row["median_lead_hours"] is None else f", a median of {row['median_lead_hours']:.0f} h ahead"
    if not row["false_alerts_per_day"]:
        return [
            f"{opening} caught {row['share_caught']:.0%} of cases{lead}, with no false alert in this sample."
        ]
    return [
        f"{opening} caught {row['share_caught']:.0%} of cases{lead}. {row['precision']:.0%} of its alerts were "
        f"true, with {written(row['false_alerts_per_day'], '.2f')} false alerts per patient-day."
    ]


def _from_what(cohort: Results) -> list[str]:
    sentences = []
    for model in cohort.models("pattern_contributions"):
        if model in cohort.drawn:
            signs = "; ".join(leading_signs(cohort, model)[:3])
            sentences.append(
                f"Warning signs of {MODEL_TITLES[model]}: {signs}."
                if signs
                else f"No leading pattern of {MODEL_TITLES[model]} passed the tests for a warning sign."
            )
    for model in cohort.models("shapley_values")[:1]:
        if names := importances(cohort, model).filter(pl.col("importance") > 0)["title"].head(3).to_list():
            sentences.append(f"{MODEL_TITLES[model]} relied most on: {'; '.join(names)}.")
    return sentences


def _for_whom(cohort: Results) -> list[str]:
    samples, tested = cohort.samples, cohort.tested
    if samples.is_empty():
        return []
    people = counted(
        samples["subject_id"].n_unique(), "subject" if cohort.key.sampler == "windows" else "patient"
    )
    size = f"{counted(samples.height, 'sample')} from {people}."
    if cohort.target == "binary":
        cases = samples.filter(label=1).height
        size = f"{counted(cases, 'case')} and {counted(samples.height - cases, 'control')}."
    if (retention := cohort.table("event_streams", "retention.csv")) is not None:
        total = retention.row(-1, named=True)
        size += f" The cases are {total['share_kept']:.0%} of the {counted(total['cases'], 'stay')} with this outcome"
        size += "; the results say nothing of the others." if total["kept"] < total["cases"] else "."
    if tested.height < samples.height:
        size += (
            f" Only some rounds were run, which tested {tested.height / samples.height:.0%} of the samples."
        )
    return [size]
