"""An onset or a death counts for each of the patient's stays that it touches, wherever it is filed."""

import pytest

from pipelines.labels.build import build_labels
from pipelines.labels.settings import LabelSettings
from tests.ward import Ward, at


def second_stay(tmp_path, task, rule, hours, onset=None, **first):
    """The patient of stay 0, who is septic at hour 44, has another over these hours."""
    ward = Ward(2)
    ward.stays[0] |= first
    ward.stays[1] |= {"subject_id": "p0", "intime": at(0, hours[0]), "outtime": at(0, hours[1])}
    ward.outcomes[0]["onset"] = at(0, onset or 44)
    ward.events = ward.events[:6]
    ward.add(0, at(0, 44), "heart_rate", 130).add(0, at(0, 44), "temperature", 39.5)
    labels = build_labels(ward.warehouse(tmp_path), task, rule, LabelSettings())
    return labels.table.select("outcome", "onset").rows()


@pytest.mark.parametrize(
    ("task", "rule"), [("sepsis", "recorded"), ("sirs", "sirs"), ("mortality", "mortality")]
)
@pytest.mark.parametrize(
    ("hours", "counts"), [((5, 50), True), ((40, 44), True), ((0, 20), False), ((-99, -50), False)]
)
def test_stays_that_overlap(tmp_path, task, rule, hours, counts):
    rows = second_stay(tmp_path, task, rule, hours, death_time=at(0, 44))
    assert rows == [(True, at(0, 44)), (True, at(0, 44)) if counts else (False, None)]


def test_an_onset_filed_under_the_wrong_stay(tmp_path):
    assert second_stay(tmp_path, "sepsis", "recorded", (90, 120), onset=100) == [
        (False, None),
        (True, at(0, 100)),
    ]


def test_an_onset_on_the_ward_leaves_a_negative_who_is_no_control(tmp_path):
    ward = Ward(4)
    ward.outcomes[0]["onset"] = at(0, 70)
    labels = build_labels(ward.warehouse(tmp_path), "sepsis", "recorded", LabelSettings())
    assert labels.table["outcome"].to_list() == [False, False, False, True]
    assert labels.never_controls["subject_id"].to_list() == ["p0", "p3"]


def test_stays_without_dates_do_not_overlap(tmp_path):
    ward = Ward(2)
    ward.stays = [
        {"stay_id": f"s{n}", "subject_id": "p", "outtime": 48, "age": 50, "gender": "F"} for n in (0, 1)
    ]
    ward.events, ward.outcomes[0]["onset"] = [], 20
    settings = 'stays.columns.intime = ""\n' + "".join(
        f'{t}.time_unit = "hours"\n' for t in ("stays", "events", "outcomes")
    )
    warehouse = ward.add(0, 1, "heart_rate", 130).add(0, 1, "temperature", 39.5).warehouse(tmp_path, settings)
    for task, rule in ("sepsis", "recorded"), ("sirs", "sirs"):
        assert build_labels(warehouse, task, rule, LabelSettings()).table["outcome"].to_list() == [
            True,
            False,
        ]
