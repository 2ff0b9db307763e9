import shutil
from datetime import datetime

import polars as pl
import pytest

from pipelines.errors import PaveError
from pipelines.files import read_table
from pipelines.scaffold import init_study
from pipelines.warehouse import variables
from tests.conftest import ROOT
from tests.mimic_files import query
from tests.own_tables import EVENTS, OUTCOMES, STAYS, TASKS, warehouse_of, write_tables
from tests.studies import edit_settings, pave

EXAMPLE = ROOT / "examples" / "tables"
LATER = "2020-03-14 13:00:00"


def at(hour, minute=0, day=14):
    return datetime(2020, 3, day, hour, minute)


def build(folder, settings=TASKS, **texts):
    return warehouse_of(write_tables(folder, **texts), "tables", settings)


def assert_is_the_clean_result(warehouse):
    assert query(warehouse, "SELECT stay_id, subject_id, age, gender, outtime FROM stays") == [
        ("007", "A", 64, "F", at(8, day=16)),
        ("7", "B", 90, "M", at(20, day=15)),
    ]
    assert query(warehouse, "FROM events") == [
        ("007", at(9), at(9), "heart_rate", 88),
        ("007", at(10), at(11, 30), "creatinine", 1),
        ("7", at(9), at(9), "troponin", 0.0045),
        ("7", at(12), at(12), "dx:i10", None),
    ]
    assert query(warehouse, "SELECT stay_id, task, outcome, onset FROM outcomes ORDER BY stay_id") == [
        ("007", "sepsis", True, at(4, day=15)),
        ("7", "sepsis", False, None),
    ]


def test_usual_names_need_no_mapping(tmp_path):
    assert_is_the_clean_result(build(tmp_path))


def test_parquet_gives_the_same(tmp_path):
    for path in list(write_tables(tmp_path).iterdir()):
        table = pl.read_csv(path, try_parse_dates=True, schema_overrides={"stay_id": pl.String})
        table.write_parquet(path.with_suffix(".parquet"))
        path.unlink()
    assert_is_the_clean_result(warehouse_of(tmp_path, "tables", TASKS))


def test_mapped_files_columns_names_and_units_give_the_same(tmp_path):
    settings = """
        stays = { file = "icu.csv", columns = { stay_id = "Fall Nr.", intime = "Aufnahme" }, extra = ["Ward Name"] }
        events = [
            { file = "labs.csv", columns = { variable = "Test", available_time = "Fertig" } },
            { file = "codes.csv", columns = { value = "" } },
        ]
        outcomes.tasks.sepsis = { file = "icu.csv", columns = { stay_id = "Fall Nr.", onset = "Sepsis" } }
        variables = { HF = "heart_rate", Krea = "creatinine", Bett = "" }
        units = { Krea = "umol/l", troponin = { "ng/L" = 0.001 } }
    """
    warehouse = build(
        tmp_path,
        settings,
        **dict.fromkeys(("stays", "events", "outcomes")),
        icu="Export\n\nFALL NR.;Patient ID;Aufnahme;Out Time;DOB;Sex;Sepsis;Ward Name\r\n"
        "007;A;14.03.2020 08:00;16.03.2020 08:00;15.03.1955;f;15.03.2020 04:00;Nord\r\n"
        "7;B;14.03.2020 08:00;15.03.2020 20:00;01.02.1920;m;;\r\n",
        labs="stay_id;time;Fertig;Test;value;unit\n007;2020/03/14 9:00;;hf;88;\n"
        "007;2020/03/14 10:00;2020/03/14 11:30;Krea;88,4;\n7;2020/03/14 9:00;;Troponin;4,5;ng/L\n"
        "7;2020/03/14 9:00;;Bett;12;\n",
        codes="stay_id,time,code\n7,2020-03-14 12:00,dx:I10\n",
    )
    assert_is_the_clean_result(warehouse)
    assert query(warehouse, "SELECT ward_name FROM stays") == [("Nord",), (None,)]


def test_every_row_is_kept_or_counted(tmp_path):
    rows = [
        f"7,{LATER},,dx:I10,no,",
        f"7,{LATER},,dx:E11,TRUE,",
        f"7,{LATER},,troponin,<0.01,",
        f"007,{LATER},,troponin,,",
        f"007,{LATER},,heart_rate,irregular,",
        f"007,{LATER},,temperature,100.4,°F",
        "007,,,heart_rate,70,",
        f"8,{LATER},,heart_rate,70,",
    ]
    warehouse = build(tmp_path, events=EVENTS + "\n".join(rows))
    assert query(
        warehouse, "SELECT rule, sum(rows) FROM quality WHERE effect <> 'changed' GROUP BY 1 ORDER BY 1"
    ) == [
        ("kept", 7),
        ("no number", 2),
        ("no time", 1),
        ("outside every stay", 1),
        ("recorded as absent", 1),
    ]
    assert query(warehouse, f"SELECT variable, value FROM events WHERE time = '{LATER}'") == [
        ("temperature", 38),
        ("dx:e11", None),
        ("troponin", 0.01),
    ]


@pytest.mark.parametrize(
    ("task", "outcomes", "expected"),
    [
        ("{}", f"stay_id,outcome,onset\n7,0,{LATER}\n", [(None, None), (False, None)]),
        ("{}", OUTCOMES + f"007,sepsis,{LATER}\n7,aki,{LATER}\n", [(True, at(13)), (False, None)]),
        ('{ unlisted = "unknown" }', OUTCOMES, [(True, at(4, day=15)), (None, None)]),
        ("{}", "stay_id,onset\n7,2020-03-15 22:01\n", [(False, None), (None, at(22, 1, day=15))]),
        ("{ timed = false }", "stay_id,label\n007,no\n7,yes\n", [(False, None), (True, None)]),
    ],
)
def test_outcomes(tmp_path, task, outcomes, expected):
    warehouse = build(tmp_path, f"outcomes.tasks.sepsis = {task}", outcomes=outcomes)
    assert query(warehouse, "SELECT outcome, onset FROM outcomes ORDER BY stay_id") == expected


def test_scoring_needs_no_outcomes_and_no_ends(tmp_path):
    stays = f"stay_id,intime,age,gender\n007,{LATER},50,F\n7,{LATER},60,M\n"
    warehouse = build(tmp_path, "with_outcomes = false\n" + TASKS, stays=stays, outcomes=None)
    assert query(warehouse, "SELECT count(*) FROM events") == [(4,)]


TEN_STAYS = STAYS + "".join(f"s{n},s{n},{LATER},,50,F\n" for n in range(10))


def in_ten_stays(variable, value):
    return {
        "stays": TEN_STAYS,
        "events": EVENTS + "".join(f"s{n},{LATER},,{variable},{value},\n" for n in range(10)),
    }


@pytest.mark.parametrize(
    ("texts", "cause"),
    [
        ({"stays": STAYS + f"7,C,{LATER},,50,F\n"}, "stays.csv: data rows 2 and 3 have the same stay_id"),
        ({"stays": STAYS.replace("64.9", "23000")}, "stays.csv, data row 1: its age is not in years"),
        ({"stays": STAYS.replace("intime", "in")}, "stays.csv has no column intime.*columns.intime"),
        ({"events": EVENTS.replace(",value,", ",amount,")}, "events.csv has no column value"),
        ({"events": EVENTS + f"07,{LATER},,x,1,\n"}, "events.csv, data row 5: .*leading zeros"),
        ({"events": EVENTS.replace("bpm", "mmHg")}, "'mmHg' of Heart Rate .* does not fit heart_rate"),
        ({"events": EVENTS + f"7,{LATER},,troponin,4,pmol/L\n"}, "'pmol/L' .* does not fit troponin"),
        (in_ten_stays("creatinine", 90), "most values of creatinine do not fit creatinine in mg/dL"),
        (in_ten_stays("glucose", 6.1), "most values of glucose do not fit glucose in mg/dL"),
        ({"events": EVENTS.replace(":00,", ":00+01:00,")}, "events.csv.*stays.csv.*time_zone"),
        ({"outcomes": "stay_id,outcome,onset\n7,1,\n7,0,\n"}, "data rows 1 and 2 .* different outcomes"),
        ({"outcomes": "stay_id,outcome,onset\n7,2,\n"}, "data row 1: its outcome is not 1 or 0"),
        ({"outcomes": OUTCOMES.replace("Sepsis", "Sepsis 3")}, 'no rows for sepsis.*named = "Sepsis 3"'),
        ({"outcomes": OUTCOMES.replace("007", "A")}, "none of its stay ids is among the stays"),
    ],
)
def test_a_fault_is_refused_with_its_cause(tmp_path, texts, cause):
    with pytest.raises(PaveError, match=cause):
        build(tmp_path, **texts)


def test_too_many_variables_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(variables, "MAX_VARIABLES", 3)
    with pytest.raises(PaveError, match="over 3 distinct variables"):
        build(tmp_path)


@pytest.mark.parametrize(
    ("texts", "cohorts"),
    [
        ({}, ("sepsis-at12h",)),
        ({"outcomes": OUTCOMES.replace("task", "outcome")}, ("sepsis-at12h",)),
        ({"outcomes": "stay_id,task,outcome\n007,30-day death,1\n"}, ("task_30_day_death-at24h",)),
        ({"outcomes": None}, ("sirs-6h",)),
        (
            {
                "outcomes": None,
                "stays": f"stay_id,intime,outtime,age,sex,died in hospital\n7,{LATER},2020-03-17,50,F,1\n",
            },
            ("hospital_mortality-at24h",),
        ),
    ],
)
def test_init_picks_cohorts_that_the_files_can_serve(tmp_path, texts, cohorts):
    assert init_study(tmp_path / "study", "tables", write_tables(tmp_path, **texts)).cohorts == cohorts


def test_init_picks_a_matched_cohort_when_cases_have_controls(tmp_path):
    stays = STAYS + "".join(f"s{n},s{n},2020-03-14,2020-03-18,50,F\n" for n in range(80))
    outcomes = OUTCOMES + "".join(f"s{n},sepsis,2020-03-16\n" for n in range(20))
    write_tables(tmp_path, stays=stays, outcomes=outcomes)
    assert init_study(tmp_path / "study", "tables", tmp_path).cohorts == ("sepsis-6h",)


def test_init_writes_the_file_in_which_a_fault_is_settled(tmp_path):
    write_tables(tmp_path, outcomes="stay_id,task,onset\n007,sepsis,03/04/2020\n")
    result = pave("init", tmp_path / "study", "--source", "tables", "--data", tmp_path)
    assert result.code == 0
    assert "date_order" in result.err
    assert "\nsepsis = { timed = true }" in (tmp_path / "study" / "pave.toml").read_text()


def test_the_example_runs_to_a_report(tmp_path):
    study = shutil.copytree(EXAMPLE, tmp_path / "it's [a] study")
    edit_settings(study, ', "sepsis-at12h"', "")
    edit_settings(study, "epochs = 20", "epochs = 1")
    result = pave("run", study)
    assert result.code == 0, result.err
    samples = read_table(study / "cohorts/sepsis-4h/samples.parquet")
    wards = pl.read_csv(EXAMPLE / "stays.csv", infer_schema=False).select("stay_id", "ward")
    assert samples.height == 72
    assert samples.select("set_id", "stay_id").join(wards, on="stay_id").n_unique(["set_id", "ward"]) == 18
    assert "sepsis-4h" in (study / "report.html").read_text()
    assert "SYNTHETIC" in result.out


def test_a_variable_with_only_dates_is_known_when_its_day_ends(tmp_path):
    events = EVENTS + "007,2020-03-15,,rx:noradrenaline,,\n007,2020-03-15 00:00:00,,Heart Rate,90,bpm\n"
    midnight = "SELECT variable, available_time FROM events WHERE time = ? ORDER BY variable"
    assert query(build(tmp_path, events=events), midnight, at(0, day=15)) == [
        ("heart_rate", at(0, day=15)),
        ("rx:noradrenaline", at(0, day=16)),
    ]
