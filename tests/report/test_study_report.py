import json
import re

import polars as pl
import pytest

from pipelines.files import read_table
from pipelines.planning.step import Step
from pipelines.report import answer, blocks
from pipelines.report.asset_plots import plot_of
from pipelines.report.charts import svg_of
from pipelines.study import Study
from tests.report.pages import downloads, report_of, rewrite, tags, words

COHORT = "mortality-4h"


def in_cohort(step):
    return step.partition[:1] == (COHORT,)


@pytest.fixture
def no_charts(monkeypatch):
    monkeypatch.setattr(blocks, "svg_of", lambda chart: "")


def test_the_report_opens_with_the_answer_and_gives_the_files_own_figures(built_study):
    page = (built_study / "report.html").read_text()
    text = words(page)
    metrics = json.loads((built_study / "cohorts" / COHORT / "models/pave/metrics.json").read_text())
    opening = text[text.index("The answer") : text.index("AUROC CSV")]
    assert f"PAVE: AUROC {metrics['auroc']:.2f}" in opening
    assert "Too small to judge" in opening and "beats every shortcut" not in opening
    assert "not a bedside risk" in opening and "Synthetic data" in text
    [row] = [r for r in downloads(page, "auroc")[0] if (r["cohort"], r["model"]) == (COHORT, "pave")]
    assert float(row["estimate"]) == pytest.approx(metrics["auroc"])
    for heading in (
        "Who is in",
        "ROC curve",
        "Calibration",
        "At the bedside",
        "Which patterns",
        "Data quality",
    ):
        assert heading in text
    assert not re.search(r"\b(None|nan|null)\b", text)


def test_the_report_names_no_patient_path_or_other_file(built_study):
    page = (built_study / "report.html").read_text()
    everything = words(page) + str(downloads(page))
    samples = read_table(built_study / "cohorts" / COHORT / "samples.parquet")
    assert not set(re.findall(r"(?<![\w.])\d+(?![\w.])", everything)) & set(samples["stay_id"])
    assert not {"stay_id", "subject_id", "sample_id"} & {c for rows in downloads(page) for c in rows[0]}
    assert built_study.parent.name not in everything
    assert not tags(page) & {"script", "img", "iframe"}
    assert all(link.startswith(("#", "data:")) for link in re.findall(r'href="([^"]*)', page))


@pytest.mark.parametrize(
    ("low", "high", "verdict"),
    [
        (0.01, 0.2, "It beats every shortcut."),
        (-0.01, 0.2, "It does not clearly beat a shortcut (SIRS count)."),
        (None, None, "It does not clearly beat a shortcut (SIRS count)."),
        (-0.2, -0.01, "It is worse than a shortcut (SIRS count)."),
    ],
)
def test_the_verdict_follows_the_paired_interval(study, no_charts, monkeypatch, low, high, verdict):
    monkeypatch.setattr(answer, "FEWEST_TO_JUDGE", 1)
    is_sirs = pl.col("other") == "sirs_count"
    rewrite(
        study / "cohorts" / COHORT / "evaluation/differences.parquet",
        lambda table: table.with_columns(
            low=pl.when(is_sirs).then(low).otherwise(0.1), high=pl.when(is_sirs).then(high).otherwise(0.3)
        ),
    )
    assert verdict in words(report_of(study, in_cohort))


def test_a_best_model_is_said_to_be_picked_after_testing(study, no_charts):
    def with_more_models(table):
        own = table.filter(model="pave")
        scores = {"lr": 0.1, "rf": 0.999, "svm": 0.2}
        return pl.concat([table, *(own.with_columns(model=pl.lit(m), estimate=s) for m, s in scores.items())])

    rewrite(study / "cohorts" / COHORT / "evaluation/comparison.parquet", with_more_models)
    text = words(report_of(study, in_cohort))
    assert "Of 4 models, Random forest scored best. It was picked after testing" in text


@pytest.mark.parametrize(("rank", "is_quoted"), [(3, True), (40, False)])
def test_a_warning_sign_leads_only_if_its_effect_does(study, no_charts, rank, is_quoted):
    rewrite(
        study / "cohorts" / COHORT / "models/pave/patterns.parquet",
        lambda table: table.with_columns(cases=pl.lit(9), warning=pl.col("effect_rank") == rank),
    )
    assert ("Warning signs of PAVE:" in words(report_of(study, in_cohort))) == is_quoted


def test_figures_of_a_few_patients_are_withheld_from_the_page_and_its_downloads(study, no_charts):
    folder, is_case = study / "cohorts" / COHORT, pl.col("group") == "case"

    def planted(table, count, figure):
        return table.with_columns(
            pl.when(is_case).then(value).otherwise(name).alias(name)
            for name, value in ((count, 4), (figure, 77.25))
        )

    rewrite(folder / "tables/characteristics.parquet", lambda table: planted(table, "patients", "age_mean"))
    rewrite(folder / "tables/variables.parquet", lambda table: planted(table, "samples", "median"))
    rewrite(
        folder / "tables/balance.parquet",
        lambda t: t.with_columns(
            cases=pl.Series([1] + [77.25] * (t.height - 1), strict=False, dtype=pl.Float64)
        ),
    )
    rewrite(
        folder / "models/pave/patterns.parquet",
        lambda table: table.with_columns(cases=pl.lit(4), first_range=pl.lit("77.25")),
    )
    page = report_of(study, in_cohort)
    assert not re.search(r"(?<![\d.])77\.2", words(page) + str(downloads(page)))
    assert downloads(page, "characteristics")[0][0]["age_mean"]


@pytest.mark.parametrize(
    "absent",
    ["warehouse", "cohort_tables", "evaluation", "bedside_replay", "pattern_contributions", "shapley_values"],
)
def test_a_step_that_is_not_fresh_is_never_read(study, no_charts, absent):
    files = {
        "warehouse": "warehouse.duckdb",
        "cohort_tables": "cohorts/*/tables/*",
        "evaluation": "cohorts/*/evaluation/*",
        "bedside_replay": "cohorts/*/replay.parquet",
        "pattern_contributions": "cohorts/*/models/*/patterns.parquet",
        "shapley_values": "cohorts/*/models/*/shapley*",
    }
    for path in study.glob(files[absent]):
        path.write_text("out of date")
    reason = f"Cannot read {study}/x."
    text = words(report_of(study, lambda step: step.asset != absent, {absent: reason}))
    assert "Incomplete: 1 step" in text and f"Cannot read STUDY/x. {absent}" in text


def test_an_empty_cohort_and_a_study_without_cohorts(study, no_charts):
    rewrite(study / "cohorts" / COHORT / "samples.parquet", pl.DataFrame.clear)
    assert "This cohort is empty" in words(
        report_of(study, lambda step: step == ("event_streams", (COHORT,)))
    )
    assert "No cohort is up to date" in words(report_of(study, lambda step: step.asset == "warehouse"))


@pytest.mark.parametrize(
    ("step", "drawn"),
    [
        (Step("event_streams", (COHORT,)), "1. ICU stays in the source"),
        (Step("evaluation", (COHORT,)), "Share of cases caught"),
        (Step("pattern_contributions", (COHORT, "pave")), "Effect in cases"),
        (Step("shapley_values", (COHORT, "pave")), "Heart rate"),
    ],
)
def test_assets_have_plots(built_study, step, drawn):
    study = Study.open(built_study)
    assert drawn in svg_of(json.loads(json.dumps(plot_of(study, step), allow_nan=False)))
    assert plot_of(study, Step("warehouse")) is None
