from datetime import datetime

import polars as pl
import pytest

from pipelines.errors import PaveError
from pipelines.sources.mimic4 import MODULES
from tests.mimic_files import query
from tests.warehouses import labels_of, warehouse_of

# Patient 1 has a stay to work through, 2 is still in the ICU, and 3 dies and is admitted again as a donor.
TABLES = {
    "patients": "subject_id,gender,anchor_age,anchor_year\n1,F,60,2147\n2,M,91,2150\n3,M,40,2150",
    "admissions": """subject_id,hadm_id,admittime,dischtime,deathtime,hospital_expire_flag
1,10,2150-03-10 07:00,2150-03-20 00:00,,0
2,20,2150-03-10 07:00,,,0
3,30,2150-03-10 07:00,2150-03-11 00:00,2150-03-11 00:00,1
3,31,2150-03-11 01:00,2150-03-11 20:00,2150-03-11 20:00,1""",
    "icustays": """subject_id,hadm_id,stay_id,intime,outtime
1,10,100,2150-03-10 08:00,2150-03-12 08:00
2,20,200,2150-03-10 08:00,
3,30,300,2150-03-10 08:00,2150-03-11 00:30
3,31,310,2150-03-11 01:00,2150-03-11 20:00""",
    "prescriptions": "hadm_id,starttime,drug,route\n10,2150-03-10 09:30,CefTRIAXone,IV",
    "microbiologyevents": """subject_id,hadm_id,chartdate,charttime,spec_type_desc,test_name
1,,2150-03-10,2150-03-10 05:00,BLOOD CULTURE,"Blood Culture, Routine"
1,,2150-01-01,2150-01-01 05:00,URINE,URINE CULTURE
1,,2150-06-01,2150-06-01 05:00,URINE,URINE CULTURE
1,10,2150-03-11,2150-03-11 05:00,SWAB,R/O VANCOMYCIN RESISTANT ENTEROCOCCUS
1,10,2150-03-11,2150-03-11 06:00,Staph aureus swab,Staph aureus Screen""",
    "inputevents": "hadm_id,starttime,itemid,statusdescription\n10,2150-03-10 11:00,229061,FinishedRunning",
    "labevents": """subject_id,itemid,charttime,storetime,value,valuenum,comments
1,51301,2150-03-10 10:00,2150-03-10 12:45,___,15.2,
1,50885,2150-03-10 10:00,,,,<0.2.
1,50971,2150-03-10 10:00,,___,,2 TUBES HEMOLYZED
1,50818,2150-03-10 11:00,2150-03-10 11:05,40,40,
1,52033,2150-03-10 11:00,,ART.,,
1,50818,2150-03-10 12:00,,50,50,
1,52033,2150-03-10 12:00,,VEN.,,""",
    "chartevents": """subject_id,itemid,charttime,value,valuenum
1,220045,2150-03-10 09:00,100,100
2,220045,2150-04-01 09:00,70,70
3,220045,2150-03-10 09:00,70,70
3,220045,2150-03-11 02:00,70,70""",
}


def at(hour, minute=0):
    return datetime(2150, 3, 10, hour, minute)


def write(folder, names=TABLES, flat=False):
    for name in names:
        module = folder if flat else folder / MODULES[name]
        module.mkdir(parents=True, exist_ok=True)
        (module / f"{name}.csv").write_text(TABLES[name] + "\n")
    return folder


@pytest.fixture(scope="module")
def warehouse(tmp_path_factory):
    folder = tmp_path_factory.mktemp("worked")
    return warehouse_of("mimic4", write(folder / "data"), folder)


def test_ages_and_donors(warehouse):
    assert query(warehouse, "SELECT age, exclusion FROM stays") == [
        (63, None),
        (90, None),
        (40, None),
        (40, "organ donor admission"),
    ]


def test_a_lab_is_available_when_it_was_stored(warehouse):
    assert query(warehouse, "SELECT variable, value, available_time FROM events WHERE stay_id = '100'") == [
        ("heart_rate", 100, at(9)),
        ("bilirubin", 0.2, at(11)),
        ("wbc", 15.2, at(12, 45)),
        ("paco2", 40, at(11, 5)),
    ]


def test_an_open_stay_gets_its_events(warehouse):
    assert query(warehouse, "SELECT value FROM events WHERE stay_id = '200'") == [(70,)]


def test_a_culture_from_the_emergency_department_raises_the_suspicion(warehouse):
    assert query(warehouse, "FROM cultures") == [("10", at(5), True, "BLOOD CULTURE")]
    assert query(warehouse, "SELECT time, timed FROM antibiotics") == [(at(9, 30), True), (at(11), True)]
    cases = labels_of(warehouse, "sepsis2").table.select(
        "stay_id", "onset", "onset_precise", "suspicion_time"
    )
    assert cases.rows() == [("100", at(10), True, at(5))]


def test_scoring_needs_four_tables_and_gives_the_same_events(warehouse, tmp_path):
    data = write(tmp_path / "data", ["patients", "icustays", "labevents", "chartevents"], flat=True)
    scored = warehouse_of("mimic4", data, tmp_path, with_outcomes=False)
    assert query(scored, "FROM events") == query(warehouse, "FROM events")
    with pytest.raises(PaveError, match="has no table admissions"):
        warehouse_of("mimic4", data, tmp_path)


def test_the_real_demo(open_data, tmp_path):
    demo = open_data / "mimic4-demo"
    warehouse = warehouse_of("mimic4", demo, tmp_path)
    assert query(warehouse, "SELECT count(*), count(DISTINCT subject_id) FROM stays") == [(140, 100)]
    assert query(warehouse, "SELECT count(*) FROM variables") == [(27,)]
    labels = {
        task: labels_of(warehouse, task).table
        for task in ("mortality", "hospital_mortality", "sirs", "sepsis2")
    }
    assert [(table["outcome"].sum(), table.height) for table in labels.values()] == [
        (12, 140),
        (20, 140),
        (129, 140),
        (51, 115),
    ]
    stays, admissions = (pl.read_csv(demo / f"{name}.csv.gz") for name in ("icu/icustays", "hosp/admissions"))
    died = stays.join(admissions, on="hadm_id").filter(hospital_expire_flag=1)["stay_id"].cast(pl.String)
    assert set(labels["hospital_mortality"].filter("outcome")["stay_id"]) == set(died)


@pytest.mark.parametrize(
    ("test", "organism", "comment", "stop", "is_suspected"),
    [
        ("URINE CULTURE", "", "", "2150-03-12", True),
        ("URINE CULTURE", "E. COLI", "Sensitivity test cancelled.", "", True),
        ("Legionella Urinary Antigen ", "", "", "", False),
        ("C. difficile PCR", "", "", "", False),
        ("LYME IgG", "", "", "", False),
        ("URINE CULTURE", "CANCELLED", "", "", False),
        ("URINE CULTURE", "", "Test cancelled by laboratory.", "", False),
        ("URINE CULTURE", "", "", "2150-03-10 09:29", False),
    ],
)
def test_only_a_real_culture_and_a_real_order_are_a_suspicion(
    tmp_path, test, organism, comment, stop, is_suspected
):
    data = write(tmp_path / "data", flat=True)
    (data / "inputevents.csv").write_text("hadm_id,starttime,itemid,statusdescription\n")
    (data / "prescriptions.csv").write_text(
        f"hadm_id,starttime,stoptime,drug,route\n10,{at(9, 30)},{stop},Cefepime,IV\n"
    )
    (data / "microbiologyevents.csv").write_text(
        "subject_id,hadm_id,chartdate,charttime,spec_type_desc,test_name,org_name,comments\n"
        f"1,10,2150-03-10,{at(9)},URINE,{test},{organism},{comment}\n"
    )
    assert labels_of(warehouse_of("mimic4", data, tmp_path), "sepsis2").table["outcome"].to_list() == [
        is_suspected
    ]


def test_sepsis_is_refused_without_any_culture(tmp_path):
    data = write(tmp_path / "data", flat=True)
    (data / "microbiologyevents.csv").write_text(TABLES["microbiologyevents"].splitlines()[0])
    with pytest.raises(
        PaveError, match=r"sepsis2 cannot be labelled: microbiologyevents\.csv holds no cultures"
    ):
        labels_of(warehouse_of("mimic4", data, tmp_path), "sepsis2")
