"""Worked-out cases for stays and events. They share one warehouse, in which each has its own patient."""

from datetime import datetime

import pytest

from tests import mimic_files as item
from tests.mimic_files import SECOND, MimicFiles, query, warehouse_from

FILES = MimicFiles()


def bare(**changes):
    return FILES.stay(heart_rate=None, **changes)


def charted(itemid, *values):
    stay = bare()
    for value in values:
        stay.chart(1, itemid, value)
    return stay


def drawn(itemid, value):
    return bare().lab(1, itemid, value)


VALUES = {
    "CareVue item": (charted(211, 70), [("heart_rate", 70)]),
    "unknown item": (charted(999, 70), []),
    "median of two": (charted(item.HEART_RATE, 70, 75), [("heart_rate", 72.5)]),
    "median of three": (charted(item.HEART_RATE, 200, 70, 75), [("heart_rate", 75)]),
    "median of four": (charted(item.HEART_RATE, 200, 70, 75, 70), [("heart_rate", 72.5)]),
    "median leaves out the implausible": (charted(item.HEART_RATE, 0, 0, 70, 80, 120), [("heart_rate", 80)]),
    "error flag 1": (bare().chart(1, item.HEART_RATE, 70, error=1), []),
    "error flag 0": (bare().chart(1, item.HEART_RATE, 70, error=0), [("heart_rate", 70)]),
    "100.4 F is no fever": (charted(678, 100.4000015), [("temperature", 38)]),
    "Fahrenheit under a Celsius item": (charted(item.CELSIUS, 98.6), [("temperature", 37)]),
    "Celsius under a Fahrenheit item": (charted(item.FAHRENHEIT, 37.2), [("temperature", 37.2)]),
    "neither scale": (charted(item.FAHRENHEIT, 60), []),
    "computed copies": (bare().chart(1, 677, 37).chart(1, 679, 98.6), []),
    "rounded before the limit": (charted(item.HEART_RATE, 300.004), [("heart_rate", 300)]),
    "past the limit": (charted(item.HEART_RATE, 300.01), []),
    "impossible systolic": (charted(item.SYSTOLIC, 11647), []),
    "negative pressure": (charted(item.MEAN_BP, -8), []),
    "not a number": (charted(item.HEART_RATE, float("nan"), float("inf")), []),
    "impossible creatinine": (drawn(item.CREATININE, 138), []),
    "extreme glucose": (drawn(item.GLUCOSE, 1350), [("glucose", 1350)]),
    "extreme cold": (charted(item.CELSIUS, 30), [("temperature", 30)]),
    "no bands": (drawn(item.BANDS, 0), [("bands", 0)]),
    "below a bound": (drawn(item.PLATELETS, "<5"), [("platelets", 5)]),
    "above a bound": (drawn(item.GLUCOSE, "GREATER THAN 500"), [("glucose", 500)]),
    "bound in words": (drawn(item.CREATININE, "LESS THAN 0.4"), [("creatinine", 0.4)]),
    "bound with a decimal comma": (drawn(item.CREATININE, "<0,5"), [("creatinine", 0.5)]),
    "a comma is not cut short": (drawn(item.GLUCOSE, ">1,200"), [("glucose", 1200)]),
    "text with no result": (drawn(item.GLUCOSE, "UNABLE TO REPORT, CALLED 55"), []),
    "chart copy of a lab": (charted(220546, 15), []),
    "arterial": (drawn(item.PACO2, 30).lab(1, item.SPECIMEN, "ART"), [("paco2", 30)]),
    "venous": (drawn(item.PACO2, 30).lab(1, item.SPECIMEN, "VEN"), []),
    "arterial at another time": (drawn(item.PACO2, 30).lab(2, item.SPECIMEN, "ART"), []),
    "two specimens": (drawn(item.PACO2, 30).lab(1, item.SPECIMEN, "ART").lab(1, item.SPECIMEN, "VEN"), []),
}


def with_rates(stay, *hours):
    for hour in hours:
        stay.chart(hour, item.HEART_RATE, 70)
    return stay


FIRST = with_rates(bare(hours=10), 9, 10, 10 + SECOND, 11, 13)
SOON_AFTER = bare(entry=12, admission_of=FIRST)
LONG = with_rates(bare(hours=48), 9, 30)
NESTED = bare(entry=10, hours=5, admission_of=LONG)
NEVER_CLOSED = with_rates(bare(hours=None), 50, 95)
READMITTED = bare(entry=100, patient_of=NEVER_CLOSED)

TIMES = {
    "from 6 h before entry to exit": (with_rates(bare(), -6 - SECOND, -6, 48, 48 + SECOND), [-6, 48]),
    "up to death": (with_rates(bare(death=20), 20, 20 + SECOND), [20]),
    "open stay": (with_rates(bare(hours=None), 500), [500]),
    "a stay keeps its own time": (FIRST, [9, 10]),
    "the next stay gets the rest": (SOON_AFTER, [-2 + SECOND, -1, 1]),
    "around a nested stay": (LONG, [9, 30]),
    "nested stay": (NESTED, []),
    "open stay before another": (NEVER_CLOSED, [50]),
    "after an open stay": (READMITTED, [-5]),
}

SURVIVED = FILES.stay()
FILES.stay(entry=5000, patient_of=SURVIVED, death=3, in_icu=False)

FACTS = {
    "day before a birthday": (FILES.stay(born=datetime(2132, 3, 11)), "age", 17),
    "on a birthday": (FILES.stay(born=datetime(2132, 3, 10)), "age", 18),
    "89": (FILES.stay(age=89), "age", 89),
    "shifted birth date": (FILES.stay(age=300), "age", 90),
    "site": (FILES.stay(site="carevue"), "site", "carevue"),
    "follow-up to exit": (FILES.stay(hours=4, death=9), "followup_end", datetime(2150, 3, 10, 12)),
    "follow-up to death": (FILES.stay(hours=4, death=3), "followup_end", datetime(2150, 3, 10, 11)),
    "open": (FILES.stay(hours=None), "followup_end", None),
    "still in hospital": (FILES.stay(discharged=False), "died_in_hospital", None),
    "ordinary": (FILES.stay(), "exclusion", None),
    "donor": (FILES.stay(diagnosis="ORGAN DONOR ACCOUNT"), "exclusion", "organ donor admission"),
    "only an impossible heart rate": (charted(item.HEART_RATE, 0), "exclusion", "no charted heart rate"),
    "survived this admission": (SURVIVED, "died_in_hospital", False),
    "died on a ward later": (SURVIVED, "ever_died_in_hospital", True),
}

DELAYED = bare().chart(1, item.FINGERSTICK, 100).chart(2, item.FINGERSTICK, 100).lab(2, item.GLUCOSE, 120)

STATUSES = {
    "Full Code": "full_code",
    "Do Not Intubate": "full_code",
    "Do Not Resuscita": "do_not_resuscitate",
    "CPR Not Indicate": "do_not_resuscitate",
    "DNR / DNI": "do_not_resuscitate",
    "Comfort measures only": "comfort_measures",
    "Other/Remarks": None,
}
NOTED = {words: charted(item.CODE_STATUS, words) for words in STATUSES}
CONFLICTING = charted(128, "Full Code", "Comfort Measures", "Do Not Resuscita")


@pytest.fixture(scope="module")
def warehouse(tmp_path_factory):
    return warehouse_from(FILES.write(tmp_path_factory.mktemp("cleaning") / "mimic"))


def of_stay(warehouse, stay, columns, table="events"):
    return query(warehouse, f"SELECT {columns} FROM {table} WHERE stay_id = ?", stay.stay_id)


@pytest.mark.parametrize("case", VALUES)
def test_values(warehouse, case):
    stay, expected = VALUES[case]
    assert of_stay(warehouse, stay, "variable, value") == expected


@pytest.mark.parametrize("case", TIMES)
def test_linking(warehouse, case):
    stay, hours = TIMES[case]
    assert of_stay(warehouse, stay, "time") == [(stay.at(hour),) for hour in hours]


@pytest.mark.parametrize("case", FACTS)
def test_stays(warehouse, case):
    stay, column, expected = FACTS[case]
    assert of_stay(warehouse, stay, column, "stays") == [(expected,)]


def test_a_median_waits_for_its_lab(warehouse):
    at = DELAYED.at
    assert of_stay(warehouse, DELAYED, "time, available_time, value") == [
        (at(1), at(1), 100),
        (at(2), at(3), 110),
    ]


@pytest.mark.parametrize("words", STATUSES)
def test_code_status(warehouse, words):
    expected = [(STATUSES[words],)] if STATUSES[words] else []
    assert of_stay(warehouse, NOTED[words], "status", "code_status") == expected


def test_the_most_limiting_status_wins(warehouse):
    assert of_stay(warehouse, CONFLICTING, "status", "code_status") == [("comfort_measures",)]


def test_only_variables_with_events_are_listed(warehouse):
    listed = query(warehouse, "SELECT variable FROM variables")
    assert listed == query(warehouse, "SELECT DISTINCT variable FROM events ORDER BY variable")


def test_slices_of_any_size_give_the_same_tables_in_the_same_order(warehouse, tmp_path, monkeypatch):
    monkeypatch.setattr("pipelines.warehouse.build.SLICE_ROWS", 7)
    sliced = warehouse_from(FILES.write(tmp_path / "mimic"))
    for table in ("events", "variables", "quality"):
        assert query(sliced, f"FROM {table}") == query(warehouse, f"FROM {table}")


def test_each_rule_counts_its_rows(tmp_path):
    files = MimicFiles()
    stay = files.stay().chart(1, item.CELSIUS, 37).chart(1, item.FAHRENHEIT, 99).chart(2, item.CELSIUS, 3)
    stay.chart(3, item.CELSIUS, 3, error=1).chart(4, item.CELSIUS, None).chart(99, item.CELSIUS, 37)
    stay.chart(None, item.CELSIUS, 37).chart(1, 999, 1).lab(1, item.PLATELETS, "<5").lab(1, item.PACO2, 40)
    warehouse = warehouse_from(files.write(tmp_path / "mimic"))
    assert query(warehouse, "FROM quality") == [
        ("heart_rate", "kept", "kept", 1),
        ("paco2", "not arterial", "dropped", 1),
        ("platelets", "bound taken from text", "changed", 1),
        ("platelets", "kept", "kept", 1),
        ("temperature", "converted from Fahrenheit", "changed", 1),
        ("temperature", "flagged as an error", "dropped", 1),
        ("temperature", "implausible", "dropped", 1),
        ("temperature", "kept", "kept", 1),
        ("temperature", "merged into a median", "dropped", 1),
        ("temperature", "no number", "dropped", 1),
        ("temperature", "no time", "dropped", 1),
        ("temperature", "outside every stay", "dropped", 1),
    ]
    assert query(warehouse, "FROM source_tables WHERE name = 'CHARTEVENTS'") == [("CHARTEVENTS", 9, 8)]
