"""The patient page's opening sentences."""

import polars as pl

from pave_model.files import read_document
from pipelines.report.blocks import Card, counted, written
from pipelines.report.stay import ExplainedStay


def summary_card(stay: ExplainedStay) -> Card:
    sample = stay.sample
    age = None if sample["age"] is None else f"age {sample['age']:.0f}" + " or more" * (sample["age"] == 90)
    who = [{"F": "female", "M": "male"}.get(sample["gender"]), age, counted(len(stay.data.time), "event")]
    hours = (sample["prediction_time"] - sample["intime"]).total_seconds() / 3600
    when = (
        f"{hours:.1f} h after entry" if stay.cohort.key.sampler != "windows" else f"{hours * 3600:,.0f} s in"
    )
    which = f" This is sample {sample['sample_id']}, one of {stay.samples.height:,}." * (
        stay.samples.height > 1
    )
    facts = {
        "Who": [f"{', '.join(filter(None, who)).capitalize()}, scored {when}.{which}"],
        **_prediction(stay),
        "Why": _why(stay),
        "The model": [_track_record(stay)],
    }
    return Card(stay.cohort.title, "", [], facts)


def _prediction(stay: ExplainedStay) -> dict[str, list[str]]:
    cohort, label, score = stay.cohort, stay.sample["label"], stay.scores.max()
    if cohort.target == "multiclass":
        predicted = f"{stay.predicted_class}, with a score of {score:.2f}."
        return {"Predicted": [predicted], "Recorded": [f"{stay.data.classes[label]}."]}
    if cohort.target == "regression":
        last = stay.sample.get("last_value")
        before = "" if last is None else f" The last value before the forecast was {last:.4g}."
        return {
            "Forecast": [f"{score:.4g} {cohort.unit}."],
            "Measured": [f"{label:.4g} {cohort.unit}.{before}"],
        }
    tests = cohort.model_table(stay.model, "predictions").filter(run=stay.round.run)
    others = tests.join(
        cohort.samples.filter(pl.col("sample_id") != stay.sample["sample_id"]), on="sample_id"
    )
    below = [
        f"{(scores < score).mean():.0%} of the {counted(len(scores), noun)}"
        for outcome, noun in ((0, "control"), (1, "case"))
        if len(scores := others.filter(label=outcome)["score"].to_numpy())
    ]
    scored = [f"{score:.2f}" + (f", higher than {' and '.join(below)} tested beside it." if below else ".")]
    if cohort.key.sampler == "matched":
        scored.append("This is a score within a matched cohort, not the patient's risk at the bedside.")
    if stay.model != "retain" and stay.event_contributions:
        scored.append(f"RETAIN gives {stay.event_contributions[0]:.2f}.")
    came = (
        f"the outcome came {cohort.key.hours} h later"
        if cohort.key.sampler == "matched"
        else "the outcome came"
    )
    return {"Score": scored, "Outcome": [f"A case: {came}." if label else "A control."]}


def _track_record(stay: ExplainedStay) -> str:
    cohort = stay.cohort
    figure = read_document(cohort.study.model_folder(cohort.name, stay.model) / "metrics.json").get(
        cohort.metric
    )
    return (
        f"{cohort.metric_title} on the cohort's test folds: {written(figure, '.2f')}. "
        "The study's report says whether that beats the shortcuts."
    )


def _why(stay: ExplainedStay) -> list[str]:
    values, sentences = stay.shapley, []
    for verb, side in (("Raised", pl.col("value") > 0), ("Lowered", pl.col("value") < 0)):
        named = [
            f"{title} ({value:+z.2f})"
            for title, value in values.filter(side)["title", "value"].head(3).rows()
        ]
        if named:
            sentences.append(f"{verb} most by: {'; '.join(named)}.")
    for row in [] if stay.patterns is None else stay.patterns.filter(letter="A").to_dicts():
        sentences.append(
            f"The pattern that raised it most: {stay.cohort.pattern_title(row)} ({row['effect']:+.2g})."
        )
        if {row["first_range"], row["second_range"]} <= {"normal", None}:
            sentences[-1] += " Its readings lie in the normal range, so it is no warning sign."
    return [
        *sentences,
        f"Figures are in {stay.cohort.unit}. They show what the model used, not what caused it.",
    ]
