"""Nothing from after the prediction time, and no copy of the label, reaches an input or a flag."""

import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.mimic_files import HEART_RATE, RESPIRATORY_RATE, WBC, MimicFiles
from tests.studies import pave
from tests.ward import SOURCES, Ward, at, day, inputs_of, run, samples_of


def with_marker(in_cases, in_controls, count=36, flag=False):
    ward = Ward(count)
    marked = [*ward.cases[:in_cases], *[n for n in ward.numbers if n not in ward.cases][:in_controls]]
    for n in ward.numbers if flag else marked:
        ward.add(n, at(n, 9), "Order 17", int(n in marked) if flag else None)
    return ward


@pytest.mark.parametrize(
    ("ward", "stops"),
    [
        (with_marker(11, 2), True),
        (with_marker(0, 24), True),
        (with_marker(12, 0, flag=True), True),
        (with_marker(9, 0), False),
        (with_marker(12, 5), False),
        (with_marker(9, 0, count=27), False),
    ],
)
def test_a_variable_that_gives_the_label_away_stops_its_cohort(tmp_path, ward, stops):
    result = pave("run", ward.study(tmp_path), "--until", "streams")
    assert (result.code, 'leave_out = ["order 17"]' in result.err) == (stops, stops)
    assert (tmp_path / "cohorts").exists() is not stops


@pytest.mark.parametrize(("setting", "rows"), [("leave_out", 0), ("fair", 12)])
def test_the_user_leaves_it_out_or_declares_it_fair(tmp_path, setting, rows):
    run(with_marker(12, 0).study(tmp_path, more=f'inputs.{setting} = ["order 17"]', kind="meds"))
    assert inputs_of(tmp_path).filter(variable="order 17").height == rows


def test_sepsis_flags_wait_for_the_last_of_their_parts(tmp_path):
    files = MimicFiles()

    def fast(hour):
        return files.stay().chart(hour, HEART_RATE, 120)

    expected = [
        (files.stay().culture(2).dose(6), (True, False)),
        (files.stay().culture(2).dose(6.5), (False, False)),
        (files.stay().dose(2).culture(7), (False, False)),
        (files.stay().culture(2).order(3), (False, False)),  # The order may have come at any hour of its day.
        (files.stay().culture(2, timed=False).dose(3), (False, False)),
        (fast(5).lab(5, WBC, 20), (False, True)),
        (fast(5.5).lab(5.5, WBC, 20), (False, False)),
        (fast(6).lab(1, WBC, 20).lab(5.5, WBC, 8), (False, True)),  # The normal count is not back yet.
        (fast(1).chart(1, RESPIRATORY_RATE, 30).chart(2, HEART_RATE, 70), (False, True)),
    ]
    files.write(tmp_path / "data")
    (tmp_path / "pave.toml").write_text(
        'cohorts = ["sepsis2-at6h"]\nsource = { kind = "mimic3", path = "data" }'
    )
    run(tmp_path)
    flags = (
        samples_of(tmp_path, "sepsis2-at6h").sort("stay_id").select("infection_suspected", "sirs_met").rows()
    )
    assert flags == [flags for _, flags in expected]


def busy_ward(seed):
    numbers, ward = random.Random(seed), Ward(9, seed)
    for n in ward.numbers:
        ward.add(n, at(n, numbers.uniform(3, 45)), "lactate", numbers.randrange(1, 9))
        ward.add(n, at(n, 9), "lactate", 1).add(n, day(n), "drug").add(n, day(n, 1), "drug")
    return ward


@pytest.mark.parametrize("kind", SOURCES)
@settings(max_examples=4, derandomize=True, deadline=None, database=None)
@given(seed=st.integers(0, 999), hours=st.sampled_from([6, 16, 20]))
def test_editing_the_future_changes_no_input_or_flag(tmp_path_factory, kind, seed, hours):
    numbers, edited, cohort = random.Random(seed), busy_ward(seed), f"sepsis-at{hours}h"

    def is_future(row):
        n = int(row["stay_id"][1:])
        known = row["time"] if row["variable"] != "drug" else at(n, 24 if row["time"] == day(n) else 48)
        return known > at(n, 8 + hours)

    future = [row for row in edited.events if is_future(row)]
    edited.events = [row for row in edited.events if not is_future(row)]
    edited.events += [
        row | {"value": row["value"] and row["value"] + 1} for row in future if numbers.random() < 0.6
    ]
    for n, stay in enumerate(edited.stays):
        stay["outtime"] = at(n, numbers.uniform(45, 99))
        stay["death_time"] = numbers.choice([None, stay["outtime"], at(n, 300), day(n, 9)])
        edited.add(n, at(n, numbers.uniform(8.01 + hours, 44)), numbers.choice(["heart_rate", "new"]), 77)
        edited.add(n, day(n, 1), "drug").add(n, at(n, 9), "DRG//871")
        if kind == "tables":
            edited.add(n, at(n, 10), "lactate", 15, available_time=at(n, 8.01 + hours))
            edited.add(n, day(n, 1), "heart_rate", 190)
    edited.outcomes = [
        {"stay_id": f"s{n}", "onset": at(n, numbers.uniform(30, 99) if n else 40)} for n in (0, 4, 5)
    ]

    def known(ward):
        run(study := ward.study(tmp_path_factory.mktemp("future"), kind=kind, cohort=cohort))
        return inputs_of(study, cohort).drop("label", "fold", "set_id", "group_id")

    assert known(edited).equals(known(busy_ward(seed)))
