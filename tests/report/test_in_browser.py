"""Both pages of whole studies with awkward names and each kind of target, in headless Chromium."""

import shutil

import polars as pl
import pytest

from pipelines.files import read_table
from pipelines.report import charts
from pipelines.report.blocks import Figure, Section, render
from pipelines.synthetic.wearables import write_mhealth
from tests.conftest import ROOT
from tests.operations.browser import browsing
from tests.report.pages import downloads, explain, tags, words
from tests.studies import edit_settings, pave

pytestmark = pytest.mark.slow

SCRIPT, FORMULA, STAY = "<script>alert(1)</script>", "=1+1", "../<b>&"
LONG_NAME = "central_line_placed_in_the_unit_as_recorded_by_the_nursing_system"
EVALUATION = "\n[evaluation]\nbootstrap = 50\nreplay_stays = 10\nshapley_samples = 10\n"
OVERFLOWING_TABLES = """[...document.querySelectorAll('table')]
    .filter(table => table.offsetWidth > table.parentElement.offsetWidth)
    .map(table => table.rows[0].innerText)"""
CUT_LABELS = """[...document.querySelectorAll('svg text')].filter(label => {
    const [box, chart] = [label, label.ownerSVGElement].map(each => each.getBoundingClientRect())
    return Math.max(chart.left - box.left, box.right - chart.right) > 8
}).map(label => label.textContent)"""


def check_in_browser(path):
    with browsing(path.as_uri()) as (page, elsewhere):
        errors = []
        page.on("console", lambda message: errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(path.as_uri())
        page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        assert page.evaluate(CUT_LABELS) == []
        for media, width in (("screen", 1400), ("screen", 340), ("print", 690)):
            page.emulate_media(media=media)
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width, (media, width)
        # Readers' fonts differ, and paper cannot scroll. Every machine has this wide one.
        page.add_style_tag(content="body { font-family: monospace }")
        assert page.evaluate(OVERFLOWING_TABLES) == []
        assert not errors and not elsewhere
        page.emulate_media(media="screen")
        with page.expect_download() as started:
            page.locator("a.csv").first.click()
        assert started.value.suggested_filename.endswith(".csv")
        return page.locator("svg text").all_text_contents()


@pytest.mark.parametrize("count", [7, 18])
def test_a_legend_of_long_names_stays_inside_its_chart(count, tmp_path):
    names = [f"Demographics and elapsed time {number}" for number in range(count)]
    data = pl.DataFrame({"series": names, "x": 0.5, "y": 0.5})
    chart = charts.lines(data, charts.amount("x", "x"), charts.amount("y", "y"), charts.styles_of(names))
    path = tmp_path / "chart.html"
    path.write_text(render("Legend", "", [], [Section("Curves", [Figure("Series", chart)])]))
    with browsing(path.as_uri()) as (page, _):
        page.goto(path.as_uri())
        assert page.locator(".role-legend-label").count() == count
        assert page.evaluate(CUT_LABELS) == []


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    study = shutil.copytree(ROOT / "examples" / "tables", tmp_path_factory.mktemp("awkward") / "study")
    for name in ("stays", "events", "outcomes"):
        table = pl.read_csv(study / f"{name}.csv", infer_schema=False)
        names = pl.col("^variable$").replace(
            {"temperature": SCRIPT, "Crea": FORMULA, "central_line": LONG_NAME}
        )
        table.with_columns(names, stay_id=STAY + pl.col("stay_id")).write_csv(study / f"{name}.csv")
    edit_settings(study, 'Crea = "creatinine"', "")
    edit_settings(study, '"sepsis-at12h"]', '"heart_rate-next4h"]')
    edit_settings(study, 'models = ["pave"]', 'models = ["pave", "retain", "ann"]')
    edit_settings(study, "epochs = 20", "epochs = 3\nrounds = 1\nbins = 4" + EVALUATION)
    result = pave("run", study)
    assert result.code == 0, result.err
    return study


def stays_of(study, cohort, model, how="semi"):
    folder = study / "cohorts" / cohort
    tested = read_table(folder / "models" / model / "predictions.parquet")
    return (
        read_table(folder / "samples.parquet")
        .join(tested, on="sample_id", how=how)
        .sort("events", descending=True)
    )


def test_awkward_names_stay_text_in_both_pages_their_charts_and_their_downloads(awkward):
    stay = stays_of(awkward, "sepsis-4h", "pave")["stay_id"][0]
    patient = explain(awkward, "sepsis-4h", "pave", stay)
    assert patient.parent == awkward / "patients/sepsis-4h/pave"
    assert f"Stay {STAY}" in words(patient.read_text()) and "RETAIN gives" in patient.read_text()
    for path in (awkward / "report.html", patient):
        page = path.read_text()
        assert {SCRIPT, FORMULA} <= set(check_in_browser(path))
        assert "script" not in tags(page) and SCRIPT in words(page)
        cells = {cell for rows in downloads(page) for row in rows for cell in row.values()}
        assert {SCRIPT, "'" + FORMULA} <= cells and not [cell for cell in cells if cell.startswith("=")]


def test_a_stay_that_no_round_tested_is_refused(awkward):
    stay = stays_of(awkward, "sepsis-4h", "retain", "anti")["stay_id"][0]
    result = pave("explain", awkward, "--cohort", "sepsis-4h", "--model", "retain", "--stay", stay)
    assert result.code == 1 and "Remove `rounds`" in result.err


def test_a_forecast_explains_the_chosen_sample_and_the_group(awkward, tmp_path):
    samples = stays_of(awkward, "heart_rate-next4h", "ann").filter(pl.len().over("stay_id") > 1)
    first = samples.filter(stay_id=samples["stay_id"][0]).sort("prediction_time").row(0, named=True)
    options = ("--sample", first["sample_id"], "--output", tmp_path / "one.html")
    text = words(explain(awkward, "heart_rate-next4h", "ann", first["stay_id"], *options).read_text())
    assert f"Measured {first['label']:g}" in text and "tested samples of this stay" in text
    assert "last value carried forward" in words((awkward / "report.html").read_text()).lower()
    check_in_browser(tmp_path / "one.html")


def test_activities_split_by_rows_are_marked_on_both_pages(tmp_path):
    write_mhealth(tmp_path / "data", subjects=2, seconds=150)
    (tmp_path / "pave.toml").write_text(
        'models = ["bilstm_attention"]\n[source]\nkind = "mhealth"\npath = "data"\n[sampling]\nsplit = "rows"\n'
        "[training]\nfolds = 3\nrounds = 1\nepochs = 1\nwidth = 8\nbins = 2\n"
        "[evaluation]\nbootstrap = 20\nshapley_samples = 2\n"
    )
    result = pave("run", tmp_path)
    assert result.code == 0, result.err
    patient = explain(tmp_path, "activity", "bilstm_attention", "subject1")
    for path, chart in ((tmp_path / "report.html", "Confusion matrix"), (patient, "Attention weights")):
        assert "Split by rows" in path.read_text() and chart in path.read_text()
        check_in_browser(path)
