from datetime import datetime, timedelta

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipelines.checks import check_matched, check_one_fold
from pipelines.cohorts.attrition import Attrition
from pipelines.cohorts.matching import match
from pipelines.cohorts.settings import Matching
from pipelines.errors import PaveError

START = datetime(2100, 1, 1)
STAYS = {
    "stay_id": pl.String, "subject_id": pl.String, "age": pl.Int32, "gender": pl.String, "site": pl.String,
    "intime": pl.Datetime, "followup_end": pl.Datetime, "death_time": pl.Datetime,
    "outcome": pl.Boolean, "onset": pl.Datetime,
}  # fmt: skip


def stay(name, onset=None, hours=100, age=60, gender="F", site="A", patient=None, day=0, dies=False):
    intime = START + timedelta(days=day)
    end = intime + timedelta(hours=hours)
    onset_time = None if onset is None else intime + timedelta(hours=onset)
    return (
        name,
        patient or name,
        age,
        gender,
        site,
        intime,
        end,
        end if dies else None,
        onset is not None,
        onset_time,
    )


def tables(rows):
    table = pl.DataFrame(rows, schema=STAYS, orient="row")
    return table.drop("outcome", "onset"), table.select("stay_id", "outcome", "onset")


def draw(rows, never=(), seed=0, attrition=None, **matching):
    never_controls = pl.DataFrame({"subject_id": never}, schema={"subject_id": pl.String})
    return match(*tables(rows), never_controls, Matching(**matching), 3, seed, attrition or Attrition())


def members(sets):
    return {case: sorted(controls) for _, (case, *controls) in sets.group_by("set_id").agg("stay_id").rows()}


def test_controls_share_gender_age_and_site():
    others = [stay("older", age=61), stay("man", gender="M"), stay("elsewhere", site="B")]
    rows = [stay("case", onset=20), stay("a"), stay("b"), stay("c"), *others]
    assert members(draw(rows)) == {"case": ["a", "b", "c"]}
    assert members(draw(rows, controls=4)) == {}
    assert members(draw(rows, controls=4, also_on=[])) == {"case": ["a", "b", "c", "elsewhere"]}


def test_a_control_is_indexed_at_the_cases_hours_since_entry():
    sets = draw([stay("case", onset=20.5), stay("control", day=7)], controls=1)
    assert sets["index_time"].to_list() == [datetime(2100, 1, 1, 20, 30), datetime(2100, 1, 8, 20, 30)]


def test_a_control_is_alive_and_in_the_icu_at_its_index_time():
    candidates = [stay("left", hours=19.99), stay("leaving", hours=20), stay("dying", hours=20, dies=True)]
    assert members(draw([stay("case", onset=20), *candidates], min_controls=1)) == {"case": ["leaving"]}


def test_nearest_ages_come_first_and_the_caliper_holds():
    rows = [stay("case", onset=20), *(stay(str(age), age=age) for age in (54, 55, 59, 62, 64, 66))]
    assert members(draw(rows, age_caliper=5)) == {"case": ["59", "62", "64"]}
    assert members(draw(rows, age_caliper=5, controls=6, min_controls=1)) == {
        "case": ["55", "59", "62", "64"]
    }


def test_late_onsets_are_served_first():
    rows = [stay("early", onset=10), stay("late", onset=80), stay("long"), stay("short", hours=20)]
    for seed in range(8):
        assert members(draw(rows, controls=1, seed=seed)) == {"late": ["long"], "early": ["short"]}


def test_a_case_without_enough_controls_takes_none_and_is_counted():
    rows = [stay("early", onset=10), stay("late", onset=80), stay("long"), stay("short", hours=20)]
    attrition = Attrition()
    assert members(draw(rows, controls=2, attrition=attrition)) == {"early": ["long", "short"]}
    assert ("Case found at least 2 matching controls", 3, 1, 1) in attrition.rows


def test_a_patient_with_the_outcome_in_any_stay_is_no_control():
    rows = [
        stay("case", onset=20),
        stay("well", patient="p"),
        stay("early onset", patient="p", onset=1, day=30),
        stay("dies on the ward"),
        stay("control"),
    ]
    assert members(draw(rows, never=["p", "dies on the ward"], min_controls=1)) == {"case": ["control"]}


def test_a_patient_gives_its_first_stay_that_serves():
    cases = [stay(f"case{n}", patient="p", onset=onset, day=30 * n) for n, onset in enumerate((4, 20, 30))]
    controls = [
        stay(f"control{n}", patient="q", hours=hours, day=30 * n) for n, hours in enumerate((10, 50, 90))
    ]
    assert members(draw(cases + controls, min_controls=1)) == {"case1": ["control1"]}


def test_controls_about_to_leave_are_not_favoured():
    # Each case brings one new candidate, who leaves an hour after the index time, beside 600 who stay.
    rows = [stay(f"case{n}", onset=10 + 2 * n, hours=900) for n in range(300)]
    rows += [stay(f"leaving{n}", hours=11 + 2 * n) for n in range(300)]
    rows += [stay(f"staying{n}", hours=900) for n in range(600)]
    sets = draw(rows, controls=1).filter(label=0).join(tables(rows)[0], on="stay_id")
    assert sets.filter(pl.col("followup_end") - pl.col("index_time") <= timedelta(hours=1)).height <= 3


def test_an_unknown_matching_column_names_the_nearest():
    with pytest.raises(PaveError, match="Did you mean 'site'"):
        draw([stay("case", onset=20)], also_on=["sites"])


populations = st.lists(
    st.tuples(
        st.none() | st.none() | st.integers(0, 30),
        st.integers(30, 40) | st.integers(1, 30),
        st.integers(60, 62),
        st.sampled_from(["F", "F", "M", None]),
        st.sampled_from(["A", "A", None]),
        st.integers(0, 40).map(str),
    ),
    min_size=20,
    max_size=60,
).map(lambda rows: [stay(f"s{n}", *row, day=5 * n) for n, row in enumerate(rows)])


@settings(max_examples=25, deadline=None, derandomize=True)
@given(populations, st.randoms(), st.integers(0, 2), st.booleans())
def test_any_population_is_matched_as_promised_whatever_its_row_order(rows, random, caliper, risk_set):
    matching = {"age_caliper": caliper, "controls": 2, "min_controls": 1, "risk_set": risk_set}
    attrition = Attrition([("All", len(rows), 0, None)])
    sets = draw(rows, attrition=attrition, **matching)
    assert sets.equals(draw(random.sample(rows, len(rows)), **matching))
    assert check_matched(sets, *tables(rows), Matching(**matching)) is None
    assert check_one_fold(sets) is None
    assert attrition.table["dropped"].sum() + (attrition.rows[-2][1] if risk_set else sets.height) == len(
        rows
    )


def test_a_risk_set_control_may_have_the_outcome_later_and_stays_in_one_fold():
    rows = [
        stay("early", onset=10),
        stay("late", onset=80),
        stay("long"),
        stay("same time", onset=10, age=70),
    ]
    rows += [stay("twin", onset=10, age=70)]
    assert members(draw(rows, controls=1)) == {"late": ["long"]}
    sets = draw(rows, controls=1, risk_set=True)
    assert members(sets) == {"late": ["long"], "early": ["late"]}
    assert sets["label"].to_list() == [1, 0, 1, 0]
    assert sets["fold"].n_unique() == sets["group_id"].n_unique() == 1
