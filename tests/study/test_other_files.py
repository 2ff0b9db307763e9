"""Other files are held to what a saved model learnt, and its training patients are told again."""

import random
import shutil
from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipelines.cohorts import streams
from pipelines.errors import PaveError
from pipelines.scoring.predict import TRAINED_ON, predict
from pipelines.scoring.validate import validate
from pipelines.study import Study
from tests.studies import edit_settings, pave
from tests.ward import COHORT, MODEL, SOURCES, Ward, at, run

LATE = "sepsis-at20h"


def ward_of(seed=0, scale=1, unit="ng/mL", line=None, line_off=False):
    """`drug` is stamped with a date alone, and `lactate` with a time."""
    numbers, ward = random.Random(seed), Ward(seed=seed)
    for n in ward.numbers:
        is_ill = (n in ward.cases) == (numbers.random() < 0.85)
        ward.add(
            n,
            at(n, 10),
            "troponin",
            round(numbers.uniform(1, 2) * (0.3 if is_ill else 0.02), 3) * scale,
            unit=unit,
        )
        ward.add(n, at(n, 12), "lactate", round(numbers.uniform(1, 2) * (3 if is_ill else 1), 1))
        if is_ill or n % 4 == 0:
            ward.add(n, at(n, 9), "line", line).add(n, at(n, 24), "drug", 1 + is_ill)
        elif line_off:
            ward.add(n, at(n, 9), "line", 0)
    return ward


def renamed(ward, days=0, columns=("stay_id", "subject_id")):
    for row in (*ward.stays, *ward.events, *ward.outcomes):
        row |= {name: f"s9{row[name][1:]}" for name in columns if name in row}
        row |= {
            name: row[name] + timedelta(days=days)
            for name in ("intime", "outtime", "time", "onset")
            if name in row
        }
    return ward


@pytest.fixture(scope="module")
def studies(tmp_path_factory):
    """They predict at 04:00 on the second day."""
    folders = {
        kind: ward_of().study(tmp_path_factory.mktemp(kind), kind=kind, cohort=LATE) for kind in SOURCES
    }
    for folder in folders.values():
        assert pave("run", folder, "--until", "models", "--cohort", LATE, "--cohort", COHORT).code == 0
    return {kind: Study.open(folder) for kind, folder in folders.items()}


@pytest.fixture
def scored(studies, tmp_path):
    return lambda ward: predict(studies["tables"], COHORT, "lr", ward.write(tmp_path / "new")).table


@pytest.mark.parametrize(
    "coding",
    [
        {"unit": "NG/ML"},
        {"unit": None},
        {"unit": "ng/L", "scale": 1000},
        {"line": 1, "line_off": True},
        {"line": "Yes"},
    ],
)
def test_another_spelling_gives_the_same_scores(scored, coding):
    assert scored(ward_of(1, **coding))["score"].to_list() == pytest.approx(
        scored(ward_of(1))["score"].to_list()
    )


@pytest.mark.parametrize(
    ("coding", "cause"),
    [
        ({"unit": None, "scale": 1000}, "do not fit troponin in ng/mL, as the model learnt it"),
        ({"unit": None, "scale": 0.001}, "do not fit troponin"),
        ({"scale": 1000}, "do not fit troponin"),
        ({"unit": "pmol/L"}, "'pmol/L' .* does not fit troponin"),
        ({"line": 2}, "learnt it as a yes or no"),
    ],
)
def test_another_meaning_is_refused(scored, coding, cause):
    with pytest.raises(PaveError, match=cause):
        scored(ward_of(1, **coding))


def test_other_codes_of_gender_are_refused_and_one_odd_stay_is_noted(scored):
    ward = ward_of(1, unit=None, scale=1000).only(0)
    assert "troponin is far outside" in scored(ward)["note"].item()
    ward.stays[0]["gender"] = 2
    with pytest.raises(PaveError, match="gives gender as 2, but the model learnt it as F, M"):
        scored(ward)


def test_other_files_can_bring_their_own_settings(studies, scored, tmp_path):
    other = ward_of(1, unit=None, scale=1000).study(tmp_path, 'units.troponin = "ng/L"')
    table = predict(studies["tables"], COHORT, "lr", other / "pave.toml").table
    assert table["score"].to_list() == pytest.approx(scored(ward_of(1))["score"].to_list())


@pytest.mark.parametrize("kind", SOURCES)
@settings(max_examples=4, derandomize=True, deadline=None, database=None)
@given(seed=st.integers(1, 999), stay=st.integers(0, 35), hour=st.sampled_from([15, 24]))
def test_adding_other_stays_changes_no_score(studies, tmp_path_factory, kind, seed, stay, hour):
    def score(*others):
        ward = Ward(seed=seed).add(stay, at(stay, 24), "lactate", 6).add(stay, at(stay, 24), "drug", 2)
        ward.add(stay, at(stay, 9), "line")
        for n in others:
            ward.add(n, at(n, hour), "lactate", 2).add(n, at(n, hour), "drug", 1).add(n, at(n, 9), "line", 1)
        folder = ward.only(stay, *others).write(tmp_path_factory.mktemp("company"), kind)
        table = predict(studies[kind], LATE, "lr", folder).table
        return (
            table.filter(stay_id=f"s{stay}" if kind == "tables" else f"{stay}-1")
            .select("score", "events")
            .row(0)
        )

    alone = score()
    assert alone[1] == 4 + 2  # The heart rates, the line and the lactate, but not the drug.
    assert score(*(n for n in range(36) if n != stay)) == pytest.approx(alone)


def without_patient_ids(ward):
    for row in ward.stays:
        del row["subject_id"]
    return ward


def readmitted(ward):
    for row, before in zip(ward.stays, ward_of().stays, strict=True):
        row |= {"age": before["age"] + 2, "gender": before["gender"]}
    return renamed(ward, 730, ["stay_id"])


def one_among_others(ward):
    known = renamed(ward_of().only(7), days=50)
    for name in ("stays", "events"):
        getattr(ward, name).extend(getattr(known, name))
    return ward


@pytest.mark.parametrize(
    ("ward", "count"),
    [
        (without_patient_ids(ward_of()), 36),
        (renamed(ward_of(), days=1234), 36),
        (readmitted(ward_of(1)), 36),
        (one_among_others(ward_of(1)), 1),
        (ward_of(1), 0),  # Another hospital that numbers its patients alike.
        (renamed(ward_of(2)), 0),
    ],
)
def test_training_patients_are_refused_in_validation_and_noted_in_scores(
    studies, scored, tmp_path, ward, count
):
    table = scored(ward)
    assert (table["score"].null_count(), table["note"].str.contains(TRAINED_ON).sum()) == (0, count)
    if count:
        with pytest.raises(PaveError, match=f"holds {count} of the patients"):
            validate(studies["tables"], COHORT, "lr", tmp_path / "new")
    else:
        assert validate(studies["tables"], COHORT, "lr", tmp_path / "new").metrics.height


def test_a_model_says_what_ails_it_without_its_source_or_cohort(studies, tmp_path):
    study = shutil.copytree(studies["tables"].folder, tmp_path / "study")
    data = ("--data", (study / "files").rename(tmp_path / "moved"))
    scoring = ("predict", study, *MODEL, *data, "--output", tmp_path / "scores.csv")
    (study / "cohorts" / COHORT / "samples.parquet").unlink()
    assert "36 of the patients" in pave("validate", study, *MODEL, *data).err
    assert "is stale" not in pave(*scoring).out
    edit_settings(study, "training.folds = 3", "training.folds = 4")
    assert "The model is stale" in pave(*scoring).out
    shutil.rmtree(study / "cohorts" / COHORT / "models/lr/rounds/2")
    assert "incomplete: rounds/2 is missing" in pave(*scoring).err


def test_one_over_long_stay_stops_only_training(studies, scored, tmp_path, monkeypatch):
    monkeypatch.setattr(streams, "MAX_EVENTS", 20)
    ward = ward_of(1)
    for minute in range(20):
        ward.add(0, at(0, 10 + minute / 60), "heart_rate", 80)
    table = scored(ward)
    assert table["score"].is_null().arg_true().to_list() == [0]
    assert "more than 20 events" in table["note"][0]
    attrition = validate(studies["tables"], COHORT, "lr", tmp_path / "new").attrition
    assert attrition.row(-1)[1:3] == (35, 1)
    assert "1 samples have more than 20 events" in pave("run", ward.study(tmp_path / "study")).err


def test_files_that_change_while_they_are_scored_are_refused(scored, tmp_path, monkeypatch):
    from pipelines.scoring import predict as scoring

    monkeypatch.setattr(scoring, "compare", lambda *_: ward_of(2).write(tmp_path / "new") and [])
    with pytest.raises(PaveError, match="changed while they were being read"):
        scored(ward_of(1))


def test_no_output_replaces_a_source_file(tmp_path):
    study = ward_of().study(tmp_path, 'outcomes.file = "../labels/sepsis.parquet"')
    (study / "files/outcomes.csv").unlink()
    (study / "labels").mkdir()
    ward_of().table("outcomes").write_parquet(path := study / "labels/sepsis.parquet")
    before = path.read_bytes()
    assert "would be written over" in pave("run", study).err
    path = path.rename(tmp_path / "outcomes.parquet")
    edit_settings(study, "labels/sepsis", "outcomes")
    run(study, "models")
    (study / "link").symlink_to(study)
    for output in (path, study / "link" / path.name):
        assert (
            "written over"
            in pave("predict", study, *MODEL, "--data", study / "files", "--output", output).err
        )
    assert path.read_bytes() == before
