"""Worked-out cases for each task. They share one warehouse, in which each has its own patient.

An expected outcome is the hour of onset, CONTROL, or NO_ROW. Stays begin at 08:00, so hour 16 is midnight.
"""

import re
import shutil
from functools import cache

import pytest

from pipelines.database import connect
from pipelines.labels.build import build_labels
from pipelines.labels.rules import RULES, rule_settings
from pipelines.labels.settings import LabelSettings
from pipelines.resources import sql_text
from tests import mimic_files as item
from tests.mimic_files import CELSIUS, HEART_RATE, RESPIRATORY_RATE, SECOND, WBC, MimicFiles, warehouse_from

CONTROL, NO_ROW = "control", "no row"
FILES = MimicFiles()
stay = FILES.stay


def fast(hour=5, **changes):
    """A stay with one criterion met, so that any other decides."""
    return stay(**changes).chart(hour, HEART_RATE, 91)


def with_sirs(*hours, **changes):
    """A stay that meets SIRS for 2 h from each of `hours`."""
    new = stay(**changes)
    for hour in hours:
        new.chart(hour, HEART_RATE, 91).chart(hour, RESPIRATORY_RATE, 21)
    return new


def always_sirs(**changes):
    return with_sirs(*range(0, 120, 2), hours=120, heart_rate=None, **changes)


def arterial(to, hour, paco2):
    return to.lab(hour, item.PACO2, paco2).lab(hour, item.SPECIMEN, "ART")


MORTALITY = {
    "survivor": (stay(), CONTROL),
    "in the ICU": (stay(death=30), 30),
    "2 h after exit": (stay(death=50), 50),
    "later in the admission": (stay(death=50 + SECOND), CONTROL),
    "no time": (stay(died=True), NO_ROW),
    "still in hospital": (stay(discharged=False), NO_ROW),
    "heart rate 1 h after": (stay(death=30).chart(31, HEART_RATE, 40), 30),
    "heart rate later": (stay(death=30).chart(31 + SECOND, HEART_RATE, 40), NO_ROW),
    "heart rate of zero later": (stay(death=30).chart(33, HEART_RATE, 0), 30),
    "adult": (stay(age=18), CONTROL),
    "child": (stay(age=17, death=30), NO_ROW),
    "open": (stay(hours=None), NO_ROW),
    "no length": (stay(hours=0), NO_ROW),
    "no heart rate": (stay(heart_rate=None), NO_ROW),
    "dead before entry": (stay(death=-1).chart(-2, HEART_RATE, 80), NO_ROW),
    "before donating": (DONOR := stay(death=47), 47),
    "donating": (stay(entry=49, patient_of=DONOR, death=5, diagnosis="ORGAN DONOR"), NO_ROW),
    "dies in a later admission": (SURVIVED := stay(), CONTROL),
    "filed under an overlapping admission": (MISFILED := stay(), 40),
}
stay(entry=30, patient_of=MISFILED, death=10, in_icu=False)
stay(entry=5000, patient_of=SURVIVED, death=3, in_icu=False)

HOSPITAL_MORTALITY = {
    "survivor": (stay(), CONTROL),
    "on the ward": (stay(death=200), 200),
    "no time": (stay(died=True), None),
    "still in hospital": (stay(discharged=False), NO_ROW),
}

SIRS = {
    "one criterion": (fast(), CONTROL),
    "fever": (fast().chart(5, CELSIUS, 38.01), 5),
    "38 is no fever": (fast().chart(5, item.FAHRENHEIT, 100.4000015), CONTROL),
    **{f"item {each}": (fast().chart(5, each, 39.2), 5) for each in (226329, 227632, 227634)},
    "cold": (fast().chart(5, CELSIUS, 34.9), 5),
    "35 is not cold": (fast().chart(5, CELSIUS, 35), CONTROL),
    "heart rate 90": (stay().chart(5, HEART_RATE, 90).chart(5, CELSIUS, 39), CONTROL),
    "breathing": (fast().chart(5, RESPIRATORY_RATE, 21), 5),
    "20 breaths": (fast().chart(5, RESPIRATORY_RATE, 20), CONTROL),
    "low PaCO2": (arterial(fast(), 5, 31.9), 5),
    "PaCO2 32": (arterial(fast(), 5, 32), CONTROL),
    "breathing counts once": (arterial(stay(), 5, 25).chart(5, RESPIRATORY_RATE, 30), CONTROL),
    "high WBC, timed at the draw": (fast().lab(5, WBC, 12.1), 5),
    "WBC 12": (fast().lab(5, WBC, 12), CONTROL),
    "low WBC": (fast().lab(5, WBC, 3.9), 5),
    "WBC 4": (fast().lab(5, WBC, 4), CONTROL),
    "bands": (fast().lab(5, item.BANDS, 11), 5),
    "bands 10": (fast().lab(5, item.BANDS, 10), CONTROL),
    "white cells count once": (stay().lab(5, WBC, 20).lab(5, item.BANDS, 20), CONTROL),
    "heart rate 2 h old": (fast().chart(7, CELSIUS, 39), 7),
    "heart rate older": (fast().chart(7 + SECOND, CELSIUS, 39), CONTROL),
    "breathing 2 h old": (fast().chart(3, RESPIRATORY_RATE, 25), 5),
    "breathing older": (fast().chart(3 - SECOND, RESPIRATORY_RATE, 25), CONTROL),
    "temperature 8 h old": (fast(10).chart(2, CELSIUS, 39), 10),
    "temperature older": (fast(10).chart(2 - SECOND, CELSIUS, 39), CONTROL),
    "PaCO2 8 h old": (arterial(fast(10), 2, 25), 10),
    "PaCO2 older": (arterial(fast(10), 2 - SECOND, 25), CONTROL),
    "WBC 24 h old": (fast(26).lab(2, WBC, 20), 26),
    "WBC older": (fast(26).lab(2 - SECOND, WBC, 20), CONTROL),
    "bands 24 h old": (fast(26).lab(2, item.BANDS, 20), 26),
    "bands older": (fast(26).lab(2 - SECOND, item.BANDS, 20), CONTROL),
    "only the latest value": (fast().chart(3, CELSIUS, 39).chart(4, CELSIUS, 37), CONTROL),
    "the first of several": (with_sirs(9, 3), 3),
    "carried to entry": (with_sirs(-1, heart_rate=None), 0),
    "over before entry": (with_sirs(-3, heart_rate=None), CONTROL),
    "after exit": (with_sirs(49), CONTROL),
    "child": (with_sirs(3, age=10), NO_ROW),
}

SEPSIS2 = {
    "SIRS alone": (with_sirs(5), CONTROL),
    "infection alone": (stay().culture(5).dose(6), CONTROL),
    "cold limit 36": (fast().chart(5, CELSIUS, 35.9).culture(1).dose(2), 5),
    "36 is not cold": (fast().chart(5, CELSIUS, 36).culture(1).dose(2), CONTROL),
    "evaluated at the suspicion": (with_sirs(5).culture(6.5).dose(8), 6.5),
    "SIRS over before it": (with_sirs(5).culture(7.5).dose(8), CONTROL),
    "24 h after it": (with_sirs(25).culture(1).dose(2), 25),
    "later than that": (with_sirs(25 + SECOND).culture(1).dose(2), CONTROL),
    "a second suspicion": (with_sirs(40).culture(1).dose(2).culture(30).dose(31), 40),
    "culture alone": (always_sirs().culture(5), CONTROL),
    "antibiotic alone": (always_sirs().dose(5), CONTROL),
    "dose 24 h before": (always_sirs().dose(5).culture(29), 5),
    "dose earlier": (always_sirs().dose(5 - SECOND).culture(29), CONTROL),
    "dose 72 h after": (always_sirs().culture(5).dose(77), 5),
    "dose later": (always_sirs().culture(5).dose(77 + SECOND), CONTROL),
    "screening swab": (always_sirs().culture(5, "MRSA SCREEN").dose(6), CONTROL),
    "serology": (always_sirs().culture(5, "SEROLOGY/BLOOD").dose(6), CONTROL),
    "antifungal": (always_sirs().culture(5).dose(6, item.FLUCONAZOLE).order(6, "Fluconazole"), CONTROL),
    "rewritten": (always_sirs().culture(5).dose(6, status="Rewritten"), CONTROL),
    **{
        f"route {route}": (always_sirs().culture(5).order(5, "Ciprofloxacin", route), CONTROL)
        for route in ("OU", "BOTH EYES", "LEFT EAR", "AD", "TP")
    },
    **{
        drug: (always_sirs().culture(5).order(5, drug), 5)
        for drug in ("CeftriaXONE", "Meropenem", "*NF* Ertapenem Sodium", "Linezolid", "Daptomycin")
    },
    "order on the day of a culture": (always_sirs().culture(20).order(30), 20),
    "order the day before": (always_sirs().order(20).culture(63), 16),
    "order two days before": (always_sirs().order(39).culture(64), CONTROL),
    "order three days after": (always_sirs().culture(20).order(111), 20),
    "order four days after": (always_sirs().culture(39).order(112), CONTROL),
    "untimed culture on the day of a dose": (always_sirs().culture(30, timed=False).dose(22), 22),
    "neither timed": (always_sirs().culture(30, timed=False).order(30), 16),
    "a dose replaces its day's order": (always_sirs().order(30).dose(30).culture(45), 30),
    "a rewritten dose does not": (always_sirs().order(30).dose(30, status="Rewritten").culture(45), 16),
    "suspected 24 h before entry": (always_sirs().culture(-24).dose(-20), 0),
    "suspected earlier": (always_sirs().culture(-24 - SECOND).dose(-20).culture(5).dose(5), NO_ROW),
    "no prescriptions": (with_sirs(5, prescriptions=False), NO_ROW),
    "suspected after exit": (with_sirs(47).culture(48.5).dose(49), CONTROL),
    "cultured under an overlapping admission": (TWICE := with_sirs(12).dose(11), 12),
}
stay(entry=8, hours=3, patient_of=TWICE).culture(2)

CASES = {"mortality": MORTALITY, "hospital_mortality": HOSPITAL_MORTALITY, "sirs": SIRS, "sepsis2": SEPSIS2}


@pytest.fixture(scope="module")
def warehouse(tmp_path_factory):
    return warehouse_from(FILES.write(tmp_path_factory.mktemp("labels") / "mimic"))


@cache
def labels(warehouse, rule, **changes):
    return build_labels(warehouse, rule, rule, LabelSettings(**changes))


def row(warehouse, rule, case, **changes):
    rows = labels(warehouse, rule, **changes).table.filter(stay_id=CASES[rule][case][0].stay_id).to_dicts()
    return rows[0] if rows else None


@pytest.mark.parametrize(("rule", "case"), [(rule, case) for rule in CASES for case in CASES[rule]])
def test_outcome_and_onset(warehouse, rule, case):
    (subject, expected), found = CASES[rule][case], row(warehouse, rule, case)
    if expected == NO_ROW:
        assert found is None
    elif expected == CONTROL:
        assert (found["outcome"], found["onset"]) == (False, None)
    else:
        assert (found["outcome"], found["onset"]) == (True, subject.at(expected))


def test_a_label_carries_its_evidence(warehouse):
    at = SEPSIS2["cold limit 36"][0].at
    found = row(warehouse, "sepsis2", "cold limit 36")
    assert {name: value for name, value in found.items() if value and name != "stay_id"} == {
        "outcome": True,
        "onset": at(5),
        "onset_precise": True,
        "temperature": 35.9,
        "heart_rate": 91,
        "temperature_met": True,
        "heart_rate_met": True,
        "criteria_met": 2,
        "suspicion_time": at(1),
        "culture_time": at(1),
        "specimen": "BLOOD CULTURE",
        "antibiotic_time": at(2),
        "antibiotic": "Vancomycin",
        "first_suspicion": at(1),
        "suspicion_known": at(2),
        "first_sirs": at(5),
    }


def test_controls_have_the_times_for_flags(warehouse):
    at = SEPSIS2["SIRS over before it"][0].at
    found = row(warehouse, "sepsis2", "SIRS over before it")
    assert (found["first_sirs"], found["first_suspicion"]) == (at(5), at(7.5))


def test_an_imprecise_onset_can_be_left_out_but_is_never_a_control(warehouse):
    assert row(warehouse, "sepsis2", "neither timed")["onset_precise"] is False
    assert row(warehouse, "sepsis2", "neither timed", precise_onsets_only=True) is None
    assert row(warehouse, "sepsis2", "dose 24 h before", precise_onsets_only=True)["outcome"]


@pytest.mark.parametrize(
    ("rule", "case", "barred"),
    [
        ("mortality", "survivor", False),
        ("mortality", "child", True),
        ("mortality", "no time", True),
        ("mortality", "later in the admission", True),
        ("mortality", "dies in a later admission", True),
        ("sirs", "child", True),
        ("sepsis2", "suspected earlier", True),
        ("sepsis2", "SIRS alone", False),
    ],
)
def test_an_outcome_in_any_stay_bars_a_control(warehouse, rule, case, barred):
    assert (CASES[rule][case][0].subject_id in labels(warehouse, rule).never_controls["subject_id"]) is barred


@pytest.mark.parametrize("rule", RULES)
def test_attrition_leads_from_every_stay_to_the_labelled_ones(warehouse, rule):
    found, left = labels(warehouse, rule), len(FILES.rows["ICUSTAYS"])
    for _, now_left, dropped, _ in found.attrition.rows:
        left -= dropped
        assert now_left == left
    assert left == found.table.height


@pytest.mark.parametrize(
    ("rule", "case", "changes"),
    [
        ("mortality", "child", {"min_age": 17}),
        ("mortality", "later in the admission", {"death_after_exit_hours": 2.5}),
        ("sirs", "heart rate 90", {"heart_rate_above": 89.5}),
        ("sirs", "35 is not cold", {"sirs_cold_below": 36}),
        ("sirs", "one criterion", {"min_criteria": 1}),
        ("sepsis2", "36 is not cold", {"sepsis2_cold_below": 36.5}),
        ("sepsis2", "order four days after", {"antibiotic_after_culture_hours": 96}),
    ],
)
def test_a_setting_makes_a_case(warehouse, rule, case, changes):
    assert row(warehouse, rule, case, **changes)["outcome"]


@pytest.mark.parametrize("rule", RULES)
def test_a_rule_depends_on_exactly_the_settings_that_its_sql_reads(rule):
    """DuckDB reads an unset variable as null, which would pass for a criterion that is not met."""
    text = "".join(map(sql_text, RULES[rule].sql_files))
    names = {name: name for name in LabelSettings.model_fields} | RULES[rule].renamed
    assert {names[word] for word in re.findall(r"'(\w+)'", text) if word in names} == set(
        rule_settings(rule, LabelSettings())
    )
    assert set(re.findall(r"(?:getvariable|hours)\('(\w+)'", text)) <= {*names, "task"}


def test_recorded_outcomes_are_taken_as_they_are(warehouse, tmp_path):
    case, control, other = (SIRS[name][0] for name in ("fever", "cold", "bands"))
    copy = shutil.copy(warehouse, tmp_path / "copy.duckdb")
    with connect(copy, read_only=False) as connection:
        connection.executemany(
            "INSERT INTO outcomes VALUES (?, ?, ?, ?, NULL)",
            [
                (case.stay_id, "it's", True, case.at(3)),
                (control.stay_id, "it's", False, None),
                (other.stay_id, "another", True, None),
            ],
        )
    found = build_labels(copy, "it's", "recorded", LabelSettings())
    assert found.table.select("stay_id", "outcome", "onset").rows() == [
        (case.stay_id, True, case.at(3)),
        (control.stay_id, False, None),
    ]
    assert found.never_controls["subject_id"].to_list() == [case.subject_id]
