import math
import shlex

import pytest

from pave_model.rounds import load_rounds
from pipelines.files import read_table
from pipelines.report.patient_page import page_path
from pipelines.report.stay import ExplainedStay
from pipelines.study import Study
from tests.report.pages import downloads, explain, words
from tests.studies import edit_settings, pave

COHORT = "mortality-4h"


@pytest.fixture
def case(built_study):
    return read_table(built_study / "cohorts" / COHORT / "samples.parquet").filter(label=1).row(0, named=True)


def refusal(study, stay, *more, model="pave"):
    result = pave("explain", study, "--cohort", COHORT, "--model", model, "--stay", stay, *more)
    assert result.code == 1 and not (study / "patients").exists()
    return result.err


def test_the_page_is_private_and_adds_up_to_the_held_out_score(study, case):
    path = explain(study, COHORT, "pave", case["stay_id"])
    assert path == study / "patients" / COHORT / "pave" / f"stay-{case['stay_id']}.html"
    assert not path.stat().st_mode & 0o077
    page, folder = path.read_text(), study / "cohorts" / COHORT / "models" / "pave"
    tested = read_table(folder / "predictions.parquet").filter(sample_id=case["sample_id"])
    run, score = tested.sort("run").select("run", "score").row(0)
    each = load_rounds(folder)[run]
    assert case["fold"] in each.test_folds and f"(round {run})" in page
    effects = sum(float(row["effect"]) for row in downloads(page, "patterns")[0])
    assert each.model.baseline + effects == pytest.approx(math.log(score / (1 - score)), abs=1e-4)
    for expected in (
        f"Score {score:.2f}",
        "Synthetic data",
        "Hold-off",
        "Normal range",
        "With nothing measured",
    ):
        assert expected in words(page)


def test_a_pattern_marks_the_events_of_its_own_findings(built_study, case):
    stay = ExplainedStay.open(Study.open(built_study), COHORT, "pave", case["stay_id"])
    assert stay.events()["hours"].is_between(-48, 0).all()
    lettered = stay.patterns.drop_nulls("letter").to_dicts()
    assert lettered and all(row["effect"] > 0 for row in lettered)
    for row in lettered:
        marked = stay.pattern_events.filter(letter=row["letter"])
        assert set(marked["variable"]) == {row["first_variable"], row["second_variable"]}
        for variable, value in marked.select("variable", "value").rows():
            about = stay.cohort.about["variables"][variable]
            side = (
                "low" if value < about["normal_low"] else "high" if value > about["normal_high"] else "normal"
            )
            assert side in [
                row[f"{n}_range"].split()[-1] for n in ("first", "second") if row[f"{n}_variable"] == variable
            ]


def test_a_stale_or_missing_model_is_refused_with_the_command_that_builds_it(study, case):
    command = f"pave run {shlex.quote(str(study))} --cohort {COHORT} --model "
    assert command + "lr" in refusal(study, case["stay_id"], model="lr")
    edit_settings(study, "epochs = 2", "epochs = 3")
    error = refusal(study, case["stay_id"])
    assert "stale" in error and command + "pave" in error


def test_bad_requests_name_their_cause_and_overwrite_nothing(study, case):
    report = (study / "report.html").read_bytes()
    assert "is not in mortality-4h" in refusal(study, "0" + case["stay_id"])
    assert f"Its samples are {case['sample_id']}." in refusal(study, case["stay_id"], "--sample", 10**30)
    assert "the study's report" in refusal(
        study, case["stay_id"], "--output", study / "cohorts/../report.html"
    )
    assert "ends in .html" in refusal(study, case["stay_id"], "--output", study / "pave.toml")
    assert (study / "report.html").read_bytes() == report


def test_a_stay_id_is_one_file_name_whatever_it_holds(built_study):
    study = Study.open(built_study)
    ids = ["../../x", "/etc/x", "..", "a/b", "a%2Fb", "007", "7", "7+1", "é" * 300, "é" * 301, "a\nb"]
    paths = [page_path(study, COHORT, "pave", stay, None) for stay in ids] + [
        page_path(study, COHORT, "pave", "7", 1)
    ]
    assert len(set(paths)) == len(paths)
    assert {path.parent for path in paths} == {built_study / "patients" / COHORT / "pave"}
    assert all(len(path.name.encode()) < 200 for path in paths)
