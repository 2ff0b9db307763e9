"""One patient's page. It holds patient data, so it is a file of its own."""

import hashlib
from datetime import timedelta
from pathlib import Path
from urllib.parse import quote

import polars as pl

from pave_model.interface import PatternModel
from pipelines.cohorts.times import hours_to
from pipelines.errors import PaveError
from pipelines.report.blocks import Block, Column, Figure, Grid, Section, Table, counted, number, render
from pipelines.report.charts import bars
from pipelines.report.importance import DRAWN_VARIABLES, importance_chart
from pipelines.report.results import MODEL_TITLES, SYNTHETIC
from pipelines.report.stay import ExplainedStay
from pipelines.report.stay_charts import waterfall
from pipelines.report.stay_summary import summary_card
from pipelines.report.stay_timelines import timelines_section
from pipelines.study import Study

LOWERING_PATTERNS, LISTED_SAMPLES, LONGEST_NAME = 3, 15, 100


def page_path(study: Study, cohort: str, model: str, stay: str, sample: int | None) -> Path:
    name = quote(stay, safe="", errors="surrogateescape")
    if len(name) > LONGEST_NAME:
        name = f"{name[:LONGEST_NAME]}-{hashlib.sha256(name.encode()).hexdigest()[:12]}"
    # A plus sign is quoted in an id, so no stay can take the name of another's sample.
    return (
        study.folder
        / "patients"
        / cohort
        / model
        / f"stay-{name}{'' if sample is None else f'+{sample}'}.html"
    )


def check_output(study: Study, path: Path) -> None:
    if path.suffix.lower() not in (".html", ".htm") or path.is_dir():
        raise PaveError(f"{path}: the output must be a file whose name ends in .html.")
    if path.resolve() == study.report:
        raise PaveError(f"{path} is the study's report, which must hold no patient data. Name another file.")
    study.source_files().refuse([path])


def render_patient_page(stay: ExplainedStay) -> str:
    cohort = stay.cohort
    cautions = [
        SYNTHETIC if cohort.about["synthetic"] else "This page holds patient data. Keep it within the study."
    ]
    tested = "by a round that never saw this patient"
    if cohort.splits_rows:
        tested = "by a round that never saw this window"
        cautions.append("Split by rows: the model was trained on other windows of this very subject.")
    sections = [
        Section("In short", [summary_card(stay)]),
        timelines_section(stay),
        Section("What moved the output", [Grid([*_shapley(stay), _patterns(stay)]), _numbers(stay)], "why"),
        _group(stay),
    ]
    lead = f"{MODEL_TITLES[stay.model]} on {cohort.name}, {tested} (round {stay.round.run})."
    return render(f"Stay {stay.sample['stay_id']}", lead, cautions, sections)


def _shapley(stay: ExplainedStay) -> list[Block]:
    values = stay.shapley
    error = values["error"].to_numpy().max()
    note = (
        f"Sampled, with a standard error of up to {error:.2g}."
        if error
        else "Exact, over every subset of variables."
    )
    towards = f", towards “{stay.predicted_class}”" if stay.predicted_class else ""
    blocks: list[Block] = [Figure(f"Shapley values{towards}", waterfall(values, stay.cohort.unit), note)]
    if not values["attention"].null_count():
        top = values.sort("attention", descending=True, maintain_order=True).head(DRAWN_VARIABLES)
        chart = bars(top.select(name="title", value="attention"), "Share of attention")
        blocks.append(
            Figure("Attention weights", chart, "Where the model looked, whichever way that moved it.")
        )
    return blocks


def _numbers(stay: ExplainedStay) -> Section:
    data = stay.shapley.select("variable", "title", "mean_value", "value", "error", "attention")
    columns: dict[str, Column] = {
        "Variable": "title",
        "Mean reading": number("mean_value", ".4g"),
        "Shapley value": number("value", "+.3f"),
        "Sampling error": number("error", ".3f"),
    }
    return Section(
        "Every variable", [Table(f"Shapley values ({stay.cohort.unit})", data, columns)], folded=True
    )


def _patterns(stay: ExplainedStay) -> Block:
    patterns, model = stay.patterns, stay.round.model
    if patterns is None or not isinstance(model, PatternModel):
        return None
    found = patterns.filter(pl.col("first_variable").is_not_null())
    top = pl.concat(
        [
            found.drop_nulls("letter"),
            found.filter(pl.col("effect") < -0.001).reverse().head(LOWERING_PATTERNS),
        ]
    )
    signs = []
    if stay.model in stay.cohort.models("pattern_contributions"):
        signs = stay.cohort.model_table(stay.model, "patterns").filter("warning")["pattern"].to_list()
    rows = [
        (
            (f"{row['letter']}: " if row["letter"] else "")
            + stay.cohort.pattern_title(row)
            + "\na warning sign across the cohort" * (row["pattern"] in signs),
            row["effect"],
            row["rate"],
        )
        for row in top.to_dicts()
    ]
    rest = found.join(top, on="pattern", how="anti")
    rows += [
        (counted(rest.height, "other pattern"), rest["effect"].sum(), rest["rate"].sum()),
        ("Age and gender", patterns.filter(pl.col("first_variable").is_null())["effect"].sum(), None),
        ("Baseline: the average control", model.baseline, None),
        ("Sum: the model's output", model.baseline + float(patterns["effect"].sum()), None),
    ]
    shown = [dict(zip(("name", "effect", "rate"), row, strict=True)) for row in rows]
    columns: dict[str, Column] = {
        "Pattern": "name",
        "Log-odds": number("effect", "+.3f"),
        "Rate": number("rate", ".1%"),
    }
    return Table(
        "Patterns",
        patterns.select("pattern", "rate", "effect"),
        columns,
        "The download has every pattern.",
        shown,
    )


def _group(stay: ExplainedStay) -> Section:
    if stay.samples.height < 2:
        return Section("", [])
    cohort, importance = stay.cohort, stay.group_importance()
    data = stay.group_predictions().select(
        "sample_id", "label", "prediction", hours=hours_to("prediction_time")
    )
    columns: dict[str, Column] = {
        "Sample": number("sample_id", "d"),
        "Time since entry": lambda row: str(timedelta(seconds=round(row["hours"] * 3600))),
    }
    if cohort.target == "multiclass":
        data = data.with_columns(
            pl.col("label", "prediction").replace_strict(dict(enumerate(map(str, stay.data.classes))))
        )
        columns |= {"Recorded": "label", "Predicted": "prediction"}
        text = (
            f"{(data['label'] == data['prediction']).to_numpy().mean():.0%} of them were classified rightly. "
        )
    else:
        data = data.cast({"label": pl.Float64})
        columns |= {"Recorded": number("label", ".4g"), "Predicted": number("prediction", ".4g")}
        error = (data["label"] - data["prediction"]).abs().to_numpy().mean()
        text = f"Their mean absolute error is {error:.3g} {cohort.unit}. " * (cohort.target == "regression")
    shown = data.gather_every(-(-data.height // LISTED_SAMPLES))
    table = Table(
        "Predictions",
        data,
        columns,
        "The download has them all." * (shown.height < data.height),
        shown.to_dicts(),
    )
    chart = importance_chart(importance, cohort.unit)
    note = f"Over {counted(importance['samples'][0], 'sample')}" + ", each for its recorded class" * bool(
        stay.predicted_class
    )
    blocks: list[Block] = [
        f"{text}To explain another, add --sample and its number.",
        Grid([Figure("Shapley importance", chart, f"{note}.") if chart else None, table]),
    ]
    return Section(f"All {stay.samples.height:,} tested samples of this stay", blocks, "group")
