"""Names keep their letters and signs, and units their meaning."""

import pytest

from pipelines.errors import PaveError
from pipelines.files import read_table
from pipelines.sources.units import conversion
from pipelines.study import Study
from tests.mimic_files import query
from tests.studies import pave
from tests.ward import SOURCES, Ward, at, run


def values(tmp_path, *rows, settings=""):
    ward = Ward(1)
    for hour, (variable, value, unit) in enumerate(rows, start=10):
        ward.add(0, at(0, hour), variable, value, unit=unit)
    return query(
        ward.warehouse(tmp_path, settings),
        "SELECT variable, value FROM events WHERE variable <> 'heart_rate'",
    )


@pytest.mark.parametrize(
    "names",
    [
        ("敗血症", "せん妄"),
        ("CMV+", "CMV-"),
        ("Stage 1.2", "Stage 12"),
        ("AKI >2", "AKI <2"),
        ("a" * 70, "a" * 71),
    ],
)
def test_tasks_stay_apart(tmp_path, names):
    ward = Ward(9)
    for n, row in enumerate(ward.outcomes):
        row["task"] = names[n > 0]
    assert pave("init", tmp_path, "--source", "tables", "--data", ward.write(tmp_path / "files")).code == 0
    run(tmp_path, "labels")
    tasks = Study.open(tmp_path).source.outcomes.tasks
    assert [read_table(tmp_path / f"labels/{task}.parquet")["outcome"].sum() for task in tasks] == [2, 1]


def test_a_task_never_takes_the_rows_of_another(tmp_path):
    ward = Ward(6)
    ward.outcomes[0]["task"], ward.outcomes[1]["task"] = "Sepsis", "Sepsis?"
    assert query(ward.warehouse(tmp_path), "SELECT stay_id FROM outcomes WHERE outcome") == [("s0",)]
    ward.outcomes[0]["task"] = "Sepsis+"
    with pytest.raises(PaveError, match=r"sepsis could stand for any of Sepsis\+, Sepsis\?.*named"):
        ward.warehouse(tmp_path)


def test_variables_and_extra_columns_stay_apart(tmp_path):
    rows = ("pH", 7.1, None), ("pH-", 3, None), ("CO", 5, None), ("Co", 1, None)
    assert values(tmp_path, *rows, settings='variables = { CO = "output", Co = "cobalt" }') == [
        ("ph", 7.1), ("ph-", 3), ("output", 5), ("cobalt", 1),
    ]  # fmt: skip
    ward = Ward(1)
    ward.stays[0] |= {"Rh+": "a", "Rh-": "b"}
    assert query(
        ward.warehouse(tmp_path, 'stays.extra = ["Rh+", "Rh-"]'), 'SELECT "rh+", "rh-" FROM stays'
    ) == [("a", "b")]


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([(98.6, "°F"), (37, "deg C")], [37, 37]),
        ([(2, "MG/DL"), (20, "mg/l"), (0.02, "g/L")], [0.02, 0.02, 0.02]),
        ([(70, "kg"), ("110.23113109 lbs", None)], [70, 49.9999999989]),
        ([(0.1, "mcg/kg/min"), (6, "µg/kg/h")], [6, 6]),
        ([(1, None), ("yes", None), ("No", None)], [1, 1, 0]),
    ],
)
def test_a_variable_of_ones_own_has_one_unit(tmp_path, rows, expected):
    found = values(tmp_path, *(("mine", *row) for row in rows))
    assert [value for _, value in found] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("variable", "unit", "target", "factor"),
    [
        ("creatinine", "MMOL/L", "mg/dL", 11.312),
        ("wbc", "G/L", "K/uL", 1),
        ("wbc", "x10^9/L", "K/uL", 1),
        ("hematocrit", "L/L", "%", 100),
        ("sodium", "mmol/l", "mEq/L", 1),
        ("mine", "mmol/L", "mg/dL", None),
        ("mine", "mL", "mg", None),
    ],
)
def test_factors(variable, unit, target, factor):
    found = conversion(variable, unit, target)
    assert (found and found.factor) == factor


def test_an_unstated_unit_among_several_is_ambiguous(tmp_path):
    with pytest.raises(PaveError, match="1 rows of dose state no unit"):
        values(tmp_path, ("dose", 1, "mg"), ("dose", 1, "g"), ("dose", 1, None))


def test_a_factor_of_ones_own_needs_one_unit_to_aim_at(tmp_path):
    with pytest.raises(PaveError, match=r"'mg' of dose .* does not fit"):
        values(
            tmp_path, *(("dose", 1, unit) for unit in ("g", "mg", "vial")), settings="units.dose.vial = 250"
        )


def test_a_number_in_text_follows_the_rules_of_a_cell(tmp_path):
    rows = [("x", text, None) for text in ("<0,5", "> 1.350,5", "1,350 mg", "≥ 1e3", "3/10")]
    assert [value for _, value in values(tmp_path, *rows)] == [0.5, 1350.5, 1.35, 1000]
    for text in ("(2.5)", "2.5-"):
        with pytest.raises(PaveError, match="may or may not be negative"):
            values(tmp_path, ("x", text, None))
    with pytest.raises(PaveError, match=r"'<1,350'.*decimal_mark"):
        values(tmp_path, ("x", "<1,350", None))


@pytest.mark.parametrize("kind", SOURCES)
def test_billing_codes_are_counted_and_no_inputs(tmp_path, kind):
    ward = Ward(1)
    for code in (
        "PROCEDURE//ICD//10//5A1955Z",
        "HCPCS//99291",
        "ICD10CM/A41.9",
        "MS-DRG 871",
        "ICD shock",
        "CPT",
    ):
        ward.add(0, at(0, 9), code)
    warehouse = ward.warehouse(tmp_path, kind=kind)
    assert query(warehouse, "SELECT variable FROM events WHERE value ISNULL") == [("cpt",), ("icd shock",)]
    assert query(warehouse, "SELECT sum(rows) FROM quality WHERE rule = 'billing code'") == [(4,)]


def test_only_systemic_pressures_are_split(tmp_path):
    rows = [(name, "35/15", None) for name in ("RR", "PA BP", "BP goal")] + [("Tension", "110/70 (83)", None)]
    assert values(tmp_path, *rows, settings='variables.Tension = "blood_pressure"') == [
        ("diastolic_bp", 70), ("mean_bp", 83), ("systolic_bp", 110),
    ]  # fmt: skip


@pytest.mark.parametrize("name", ["icd.csv", "diagnoses.csv"])
def test_a_billing_code_counts_from_when_the_file_says_it_was_known(tmp_path, name):
    ward = Ward(1).add(0, at(0, 9), "ICD-10 I10", available_time=at(0, 12))
    (tmp_path / name).write_text(f"stay_id,time,code\ns0,{at(0, 9)},A419\n")
    settings = f'events = [{{}}, {{ file = "{name}", columns.value = "" }}]'
    assert query(
        ward.warehouse(tmp_path, settings), "SELECT available_time FROM events WHERE value ISNULL"
    ) == [(at(0, 12),)]
