from datetime import datetime, timedelta

import pytest

from pipelines.errors import PaveError
from pipelines.sources.physionet_reader import columns_2019
from tests.mimic_files import query
from tests.open_sets import physionet2019
from tests.warehouses import labels_of, warehouse_of

ENTRY = datetime(2000, 1, 1)


def at(hours):
    return ENTRY + timedelta(hours=hours)


def record(labels, first_hour=1, with_outcomes=True, **cells):
    names = list(columns_2019(with_outcomes).kinds)
    cells = {"hr": 80, "age": 60.9, "gender": 0} | cells
    rows = [cells | {"iculos": hour, "sepsislabel": label} for hour, label in enumerate(labels, first_hour)]
    return "".join(
        "|".join(line) + "\n"
        for line in [names, *([str(row.get(name, "NaN")) for name in names] for row in rows)]
    )


def write(folder, **records):
    (folder / "training_setB").mkdir(parents=True)
    for name, text in records.items():
        (folder / "training_setB" / f"{name}.psv").write_text(text)
    return folder


@pytest.fixture(scope="module")
def warehouse(tmp_path_factory):
    folder = tmp_path_factory.mktemp("worked")
    data = write(
        folder / "data",
        control=record("000", hr=95, resp=21),
        late_start=record("001111111111", first_hour=5, unit1=1),
        cut_short=record("0011"),
        septic_on_entry=record("1111", first_hour=3),
        facts=record("0", age=100, gender=1, unit1=0, unit2=1, hospadmtime=-30.5, calcium=1.12, temp=38.5),
        registered_late=record("0", hospadmtime=2.5, calcium=8.4),
        odd="Title\n" + record("000", hr=61).replace("|", ",").replace("\n", "\r\n\r\n"),
        rowless=record(""),
    )
    return warehouse_of("physionet2019", data / "training_setB", folder)


def events(warehouse, stay):
    return query(
        warehouse, "SELECT time, available_time, variable, value FROM events WHERE stay_id = ?", stay
    )


def test_onset_is_six_hours_after_the_label_turns(warehouse):
    table = labels_of(warehouse, "sepsis3").table.filter("outcome")
    assert table.select("stay_id", "onset").rows() == [("cut_short", at(9)), ("late_start", at(13))]


def test_a_record_that_starts_septic_is_neither_case_nor_control(warehouse):
    labels = labels_of(warehouse, "sepsis3")
    assert "septic_on_entry" not in labels.table["stay_id"]
    assert "septic_on_entry" in labels.never_controls["subject_id"]


def test_a_stay_lasts_to_its_last_row_or_its_onset(warehouse):
    ends = dict(query(warehouse, "SELECT stay_id, outtime FROM stays"))
    assert [ends[stay] for stay in ("control", "late_start", "cut_short", "rowless")] == [
        at(3),
        at(16),
        at(9),
        at(0),
    ]


def test_admission_facts(warehouse):
    assert query(warehouse, "SELECT age, gender, site FROM stays WHERE stay_id IN ('control', 'facts')") == [
        (60, "F", "B"),
        (90, "M", "B"),
    ]
    assert events(warehouse, "facts") == [
        (at(0), at(0), "hours_before_icu", 30.5),
        (at(0), at(0), "unit_surgical", None),
        (at(1), at(1), "calcium_ionized", 1.12),
        (at(1), at(1), "heart_rate", 80),
        (at(1), at(1), "temperature", 38.5),
    ]


def test_a_late_hospital_admission_is_not_known_early(warehouse):
    assert events(warehouse, "registered_late")[:2] == [
        (at(0), at(2.5), "hours_before_icu", -2.5),
        (at(1), at(1), "calcium", 8.4),
    ]


def test_admission_facts_wait_for_a_record_that_starts_late(warehouse):
    assert events(warehouse, "late_start")[0] == (at(0), at(5), "unit_medical", None)


def test_sirs_comes_from_the_measurements(warehouse):
    table = labels_of(warehouse, "sirs").table.filter("outcome")
    assert table.select("stay_id", "onset").rows() == [("control", at(1))]


def test_an_oddly_saved_file_keeps_its_own_rows(warehouse):
    assert events(warehouse, "odd") == [(at(hour), at(hour), "heart_rate", 61) for hour in (1, 2, 3)]


def test_a_blank_line_does_not_move_rows_to_another_patient(tmp_path):
    records = {f"p{number}": record("00", hr=60 + number) for number in range(5)}
    records["p1"] = records["p1"].replace("\n", "\n\n")
    warehouse = warehouse_of("physionet2019", write(tmp_path / "data", **records), tmp_path)
    rates = query(warehouse, "SELECT stay_id, list(value) FROM events GROUP BY ALL ORDER BY ALL")
    assert rates == [(f"p{number}", [60 + number] * 2) for number in range(5)]


def test_scoring_needs_no_label(tmp_path):
    data = write(tmp_path / "data", p1=record("00", with_outcomes=False))
    assert len(events(warehouse_of("physionet2019", data, tmp_path, with_outcomes=False), "p1")) == 2
    with pytest.raises(PaveError, match=r"(?i)p1\.psv has no column sepsislabel"):
        warehouse_of("physionet2019", data, tmp_path)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (record("002"), "a SepsisLabel is neither 0 nor 1"),
        (record("00", first_hour=-1), "an ICULOS is not a number of hours"),
        (record("00")[:-30], "data row 2: .*cut off"),
        (record("00", temp="warm"), "data row 1: .*'warm'"),
    ],
    ids=["label", "clock", "cut off", "text"],
)
def test_a_bad_file_is_named(tmp_path, text, cause):
    data = write(tmp_path / "data", p1=record("0"), p2=text, p3=record("0"))
    with pytest.raises(PaveError, match=f"p2.psv.*{cause}"):
        warehouse_of("physionet2019", data, tmp_path)


def test_a_folder_without_records_is_named(tmp_path):
    with pytest.raises(PaveError, match=r"has no record files: expected .*p000001\.psv"):
        warehouse_of("physionet2019", tmp_path, tmp_path)


def test_the_published_counts(open_data, tmp_path):
    warehouse = warehouse_of("physionet2019", physionet2019(open_data), tmp_path)
    septic = "SELECT site, count(*), count_if(outcome) FROM stays JOIN outcomes USING (stay_id) GROUP BY 1 ORDER BY 1"
    assert query(warehouse, septic) == [("A", 20_336, 1790), ("B", 10_000, 550)]
    long = "SELECT count(*) FROM stays JOIN outcomes USING (stay_id) WHERE NOT outcome AND outtime > ?"
    assert query(warehouse, long, at(60)) == [(97,)]
    # The 34 series, ionized calcium, two kinds of ICU and the time before entry.
    assert query(warehouse, "SELECT count(*) FROM variables") == [(34 + 1 + 2 + 1,)]
    assert labels_of(warehouse, "sepsis3").table["outcome"].sum() == 2032
