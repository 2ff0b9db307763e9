from datetime import datetime

import pytest

from pipelines.errors import PaveError
from tests.mimic_files import query
from tests.open_sets import physionet2012
from tests.warehouses import labels_of, warehouse_of

RECORD = """Time,Parameter,Value
00:00,RecordID,7
00:00,Age,54
00:00,Gender,1
00:00,Height,-1
00:00,ICUType,3
00:00,Weight,80.5
00:07,HR,73
00:07,Temp,-17.8
00:07,NISysABP,147
25:30,MechVent,1
26:00,MechVent,0
26:00,,3
48:00,TroponinT,0.015
"""
OUTCOMES = "RecordID,SAPS-I,SOFA,Length_of_stay,Survival,In-hospital_death\n7,6,1,5,3,1\n9,6,1,5,-1,0\n"
EVENTS = [
    (0, "unit_medical", None),
    (0, "weight", 80.5),
    (7, "heart_rate", 73),
    (7, "systolic_bp_cuff", 147),
    (25 * 60 + 30, "ventilated", None),
    (48 * 60, "troponin_t", 0.015),
]


def write(folder, record=RECORD, outcomes=OUTCOMES):
    (folder / "set-a").mkdir(parents=True)
    (folder / "set-a" / "7.txt").write_text(record)
    (folder / "set-a" / "8.txt").write_text(
        "Time,Parameter,Value\n00:00,Age,90\n00:00,Gender,-1\n01:00,HR,60"
    )
    if outcomes:
        (folder / "Outcomes-a.txt").write_text(outcomes)
    return folder


def events(warehouse):
    minutes = "epoch(time - TIMESTAMP '2000-01-01') / 60"
    return query(warehouse, f"SELECT {minutes}, variable, value FROM events WHERE stay_id = '7'")


def test_a_worked_record(tmp_path):
    warehouse = warehouse_of("physionet2012", write(tmp_path / "it's [2012]"), tmp_path)
    assert events(warehouse) == EVENTS
    end = datetime(2000, 1, 3, 0, 1)
    assert query(warehouse, "SELECT stay_id, age, gender, site, outtime, died_in_hospital FROM stays") == [
        ("7", 54, "M", "set-a", end, True),
        ("8", 90, None, "set-a", end, None),
    ]
    assert query(warehouse, "SELECT variable, rule FROM quality WHERE effect = 'dropped' ORDER BY ALL") == [
        ("(unnamed)", "not a variable of the challenge"),
        ("height", "no number"),
        ("temperature", "implausible"),
        ("ventilated", "recorded as absent"),
    ]
    assert labels_of(warehouse, "hospital_mortality").table["stay_id"].to_list() == ["7"]


@pytest.mark.parametrize(
    "record",
    [
        "\ufeff" + RECORD.upper().replace("\n", "\r\n"),
        "Export\n\n" + RECORD.replace("00:07,HR", "\n00:07:00,HR"),
        RECORD.replace(",", ";").replace("80.5", "80,5").replace("17.8", "17,8").replace("0.015", "0,015"),
    ],
)
def test_another_spelling_gives_the_same_events(tmp_path, record):
    assert events(warehouse_of("physionet2012", write(tmp_path / "data", record), tmp_path)) == EVENTS


def test_one_set_finds_its_outcomes_beside_it(tmp_path):
    data = write(tmp_path / "data")
    (data / "Outcomes-b.txt").write_text("not read")
    warehouse = warehouse_of("physionet2012", data / "set-a", tmp_path)
    assert query(warehouse, "SELECT stay_id FROM stays WHERE died_in_hospital") == [("7",)]


def test_scoring_needs_no_outcomes(tmp_path):
    data = write(tmp_path / "data", outcomes=None)
    assert events(warehouse_of("physionet2012", data, tmp_path, with_outcomes=False)) == EVENTS


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"outcomes": None}, "expected Outcomes-a.txt"),
        ({"outcomes": OUTCOMES + "7,6,1,5,3,0\n"}, "Outcomes-a.txt: a RecordID is listed twice"),
        ({"outcomes": OUTCOMES + "8,6,1,5,3,2\n"}, "Outcomes-a.txt: an In-hospital_death is neither"),
        ({"record": ""}, "7.txt is empty"),
        ({"record": RECORD + "48:00,HR"}, "7.txt, data row 14: it has 2 fields"),
        ({"record": RECORD + "48:00,HR,high\n"}, "7.txt, data row 14: .*'high'"),
        ({"record": RECORD + "12:61,HR,80\n"}, "7.txt: a Time is not hours and minutes"),
        ({"record": RECORD.replace("RecordID,7", "RecordID,9")}, "7.txt: its RecordID"),
    ],
)
def test_a_bad_file_is_named(tmp_path, files, cause):
    with pytest.raises(PaveError, match=cause):
        warehouse_of("physionet2012", write(tmp_path / "data", **files), tmp_path)


def test_a_record_in_two_sets_is_refused(tmp_path):
    write(tmp_path / "one"), write(tmp_path / "two")
    with pytest.raises(PaveError, match="are the same record"):
        warehouse_of("physionet2012", tmp_path, tmp_path)


def test_the_published_counts(open_data, tmp_path):
    warehouse = warehouse_of("physionet2012", physionet2012(open_data), tmp_path)
    deaths = "SELECT site, count(*), count_if(died_in_hospital) FROM stays GROUP BY ALL ORDER BY ALL"
    assert query(warehouse, deaths) == [("set-a", 4000, 554), ("set-b", 4000, 568)]
    # The 37 series, height, and the four kinds of ICU.
    assert query(warehouse, "SELECT count(*) FROM variables") == [(37 + 1 + 4,)]
    # Every row but each record's id, age and gender is kept or counted as dropped.
    counted = "SELECT sum(rows) FROM quality WHERE effect != 'changed'"
    assert query(warehouse, counted) == [(3_520_515 - 3 * 8000,)]
    labels = labels_of(warehouse, "hospital_mortality").table
    assert (labels.height, labels["outcome"].sum()) == (7858, 1105)
