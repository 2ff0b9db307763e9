"""Every column, file and setting of a hospital's tables is used, mentioned or refused."""

import gzip
import re

import pytest

from pipelines.errors import PaveError
from pipelines.files import read_table
from tests.mimic_files import query
from tests.own_tables import warehouse_of
from tests.studies import edit_settings, pave
from tests.ward import SOURCES, Ward, at, run


def with_column(table, name, cell, without=None):
    ward = Ward(12)
    for n, row in enumerate(getattr(ward, table)):
        row.pop(without, None)
        row[name] = cell(n)
    return ward


@pytest.mark.parametrize(
    ("table", "name", "cell", "without", "role"),
    [
        ("events", "Signed off", lambda n: at(0, 9) if n == 70 else None, None, "available_time"),
        ("events", "clock", lambda n: "14:30", None, "available_time"),
        ("events", "resultoffset", lambda n: 75, None, "available_time"),
        ("events", "Einheit", lambda n: "bpm", None, "unit"),
        ("events", "MRN", lambda n: n, None, None),
        ("stays", "Kennung", lambda n: f"K{n // 2}", "subject_id", "subject_id"),
        ("stays", "Pat. Nr", lambda n: 7, "subject_id", "subject_id"),
        ("stays", "Ward exit", lambda n: "3/14/20", None, None),
        ("outcomes", "septic", lambda n: n % 2, None, "outcome"),
        ("outcomes", "status", lambda n: "ruled out", None, "outcome"),
        ("outcomes", "what", lambda n: ["sepsis", "stroke"][n % 2], None, "task"),
    ],
)
def test_a_column_that_could_matter_stops_the_run_until_it_is_decided(
    tmp_path, table, name, cell, without, role
):
    ward = with_column(table, name, cell, without)
    for row in ward.stays if name == "MRN" else ():
        del row["subject_id"]
    with pytest.raises(PaveError, match=rf"{table}.csv: column {name} is not used") as error:
        ward.warehouse(tmp_path)
    assert re.findall(r"columns\.(\w+)", str(error.value)) == [role] * bool(role)
    assert query(ward.warehouse(tmp_path, f'{table}.ignore = ["{name}"]'), "SELECT count(*) FROM events") == [
        (72,)
    ]


def test_other_columns_and_files_change_nothing_and_are_mentioned(tmp_path, capsys):
    clean = query(Ward(12).warehouse(tmp_path / "clean"), "FROM events")
    folder = with_column(
        "events", "note", lambda n: "HL"[n % 2] if n else "seen at 14:30 by the nurse"
    ).write(tmp_path / "more")
    with_column("stays", "bed", lambda n: f"B{n}").table("stays").write_csv(folder / "stays.csv")
    (folder / "events.csv").write_bytes((folder / "events.csv").read_bytes().replace(b"nurse", b"nurs\xe9"))
    (folder / "dictionary.csv").write_text("code,meaning\nhr,Heart rate\n")
    (folder / "scores.csv").write_text(f"stay_id,prediction_time,score,events,note\ns0,{at(0, 9)},0.1,1,\n")
    assert query(warehouse_of(folder, "tables", SOURCES["tables"]), "FROM events") == clean
    said = capsys.readouterr().err
    assert all(name in said for name in ("note", "bed", "dictionary.csv"))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("events (old).csv", "stay_id,time,variable,value\n"),
        ("more/labs.csv.gz", f"patient;drawn;result\np1;{at(1, 9)};4\n"),
        ("patients.tsv", "stay_id\tpatient_id\ns1\tp1\n"),
        ("events_2.zip", "PK"),
    ],
)
def test_a_file_that_could_matter_makes_a_fresh_study_stop_until_it_is_decided(tmp_path, name, text):
    run(study := Ward(6).study(tmp_path), "warehouse")
    path = study / "files" / name
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())
    result = pave("run", study, "--until", "warehouse")
    assert (result.code, f'ignore = ["{name}"]' in result.err) == (1, True)
    edit_settings(study, "[source]", f'[source]\nignore = ["{name}"]')
    run(study, "warehouse")


def test_init_decides_and_says_so(tmp_path):
    ward = with_column("stays", "Ward exit", lambda n: at(n, 99))
    ward.outcomes = [{"stay_id": f"s{n}", "task": "sepsis", "value": int(n < 3)} for n in ward.numbers]
    for row in ward.events:
        row |= {"reported": row["time"], "nurse": "A"}
    (ward.write(tmp_path / "files") / "beds.csv").write_text(f"bed,cleaned\n1,{at(0, 1)}\n")
    result = pave("init", tmp_path, "--source", "tables", "--data", tmp_path / "files")
    settings = (tmp_path / "pave.toml").read_text()
    for name in ("Ward exit", "nurse", "beds.csv", "reported", "value"):
        assert name in result.err
        assert f'"{name}"' in settings
    run(tmp_path, "labels")
    assert read_table(tmp_path / "labels/sepsis.parquet")["outcome"].sum() == 3


def test_init_leaves_what_it_cannot_tell_to_the_user(tmp_path):
    with_column("events", "t2", lambda n: at(99, 0)).write(tmp_path / "files")
    assert "column t2" in pave("init", tmp_path, "--source", "tables", "--data", tmp_path / "files").err
    assert "column t2" in pave("run", tmp_path).err


def test_an_empty_onset_beside_unlisted_stays_is_ambiguous(tmp_path):
    ward = Ward(6)
    ward.outcomes[1]["onset"] = None
    with pytest.raises(PaveError, match=r"outcomes.csv, data row 2: its onset is empty.*sepsis.unlisted"):
        ward.warehouse(tmp_path)
    ward.outcomes += [{"stay_id": f"s{n}"} for n in (1, 2, 4, 5)]
    assert query(ward.warehouse(tmp_path), "SELECT count(outcome), sum(outcome::INT) FROM outcomes") == [
        (6, 1)
    ]


@pytest.mark.parametrize(
    "setting", ['variables.Pulse = "spo2"', 'variables.heart_rat = ""', 'units.heartrate = "Hz"']
)
def test_a_name_in_the_settings_that_matches_no_row_is_refused(tmp_path, setting):
    with pytest.raises(PaveError, match="no row has the name"):
        Ward(2).warehouse(tmp_path, setting)


def test_a_concept_of_ones_own_that_matches_no_row_is_refused(tmp_path):
    (tmp_path / "mine.csv").write_text("variable,unit\ntroponin,ng/L\n")
    assert "matches troponin" in pave("run", Ward(2).study(tmp_path, more='concepts = "mine.csv"')).err


@pytest.mark.parametrize("kind", SOURCES)
def test_a_task_that_could_only_be_negative_is_refused(tmp_path, kind):
    result = pave("run", Ward(6).study(tmp_path, kind=kind, cohort="sirs-at6h"))
    assert (result.code, "never measures temperature" in result.err) == (1, True)
    assert not (tmp_path / "labels").exists()


@pytest.mark.parametrize("died", [None, 1])
def test_mortality_is_refused_where_no_death_has_a_time(tmp_path, died):
    ward = Ward(3)
    ward.stays[0] |= {"death_time": None, "died_in_hospital": died}
    study = ward.study(tmp_path, 'outcomes.tasks.death.rule = "mortality"', cohort="death-at6h")
    assert "stays.csv gives no time of death" in pave("run", study).err


@pytest.mark.parametrize("file", ["", 'events.file = "events*"'])
def test_an_ignored_part_is_not_read(tmp_path, file):
    (tmp_path / "events_2.csv").write_text(f"stay_id,time,variable,value\ns0,{at(0, 9)},old,1\n")
    warehouse = Ward(1).warehouse(tmp_path, f'ignore = ["*_2.csv"]\n{file}')
    assert query(warehouse, "SELECT variable FROM variables") == [("heart_rate",)]


def test_events_that_stop_halfway_are_taken_for_a_cut_off_file(tmp_path):
    ward = Ward(24)
    del ward.events[18 * 6 :]
    assert "events.csv has no charts for 6 of 24 stays" in pave("run", ward.study(tmp_path)).err
    run(ward.study(tmp_path, "partial_charts = true"))
    scattered = Ward(24)
    scattered.events = [row for row in scattered.events if int(row["stay_id"][1:]) % 4]
    assert "18 with" in run(scattered.study(tmp_path)).out


def test_what_is_not_recorded_is_not_shown_as_zero(tmp_path):
    ward = Ward()
    for row in ward.stays:
        row["gender"] = 1 + (row["gender"] == "F")
    assert "gives gender as 1, 2" in run(ward.study(tmp_path), "report").err
    page = re.sub(r"\s*<[^>]+>\s*", "|", (tmp_path / "report.html").read_text())
    for trait in ("Do not resuscitate", "Female"):
        assert re.search(rf"{trait}\|+not recorded\|+not recorded", page)
