from datetime import UTC, date, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipelines.errors import PaveError
from pipelines.sources import delimited
from pipelines.sources.columns import Columns
from pipelines.sources.spelling import Spelling
from pipelines.sources.staging import blocks_of
from tests.mimic_files import MimicFiles, query
from tests.own_tables import warehouse_of

EVENING = datetime(2150, 3, 14, 20, 30)


@pytest.fixture
def read(tmp_path, monkeypatch):
    """Read one column, a row to a block, so that no row can lean on its neighbour."""
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 1)

    def read(kind, *cells, separator=",", **spelling):
        path = tmp_path / "t.csv"
        path.write_text(f"n{separator}Cell\n" + "".join(f'1{separator}"{cell}"\n' for cell in cells), "utf-8")
        return column(path, kind, **spelling)

    return read


def column(path, kind, **spelling):
    with Spelling(**spelling).in_force():
        blocks = blocks_of(path, Columns({"n": "integer", "cell": kind}))
        return [cell for block, _ in blocks for cell in block["cell"].to_pylist()]


@pytest.mark.parametrize(
    "cell",
    [
        "2150/03/14 20:30",
        "2150-3-14 20:30:00.0000000",
        "14/03/2150 20:30",
        "3/14/2150 8:30 PM",
        "14.03.2150 20:30:00",
        "14 Mar 2150 20:30",
        "Saturday, March 14, 2150 8:30:00 pm",
        "14MAR2150:20:30:00",
        "21500314T203000",
        "2150-03-14T20:30:00Z",
        "2150-03-14 20:30:00 UTC",
        "2150-03-15T02:00:00+05:30",
        "2150-03-14 17:00:00-0330",
    ],
)
def test_a_time_in_any_spelling(read, cell):
    assert read("time", cell) == [EVENING]


def test_midnight_and_noon(read):
    times = read("time", "2150/03/14 12:05 AM", "2150/03/14 12:05 PM", "2150/03/13 24:00", "NA")
    day = datetime(2150, 3, 14)
    assert times == [day.replace(minute=5), day.replace(hour=12, minute=5), day, None]


@settings(max_examples=15, derandomize=True, deadline=None, database=None)
@given(
    times=st.lists(st.datetimes(datetime(1800, 1, 1), datetime(2300, 1, 1)), max_size=20),
    form=st.sampled_from(["%d/%m/%Y %H:%M:%S.%f", "%m-%d-%Y %I:%M:%S.%f %p", "%d %B %Y %H:%M:%S.%f"]),
)
def test_a_last_row_settles_the_order_of_all(tmp_path_factory, times, form):
    path = tmp_path_factory.mktemp("dates") / "t.csv"
    path.write_text("n,cell\n" + "".join(f"1,{time:{form}}\n" for time in [*times, EVENING]))
    assert column(path, "time") == [*times, EVENING]


def test_the_file_or_the_setting_settles_the_order_of_day_and_month(read):
    assert read("time", "03/04/2020", "13/04/2020")[0] == datetime(2020, 4, 3)
    assert read("time", "03/04/2020", "04/13/2020")[0] == datetime(2020, 3, 4)
    assert read("time", "03/04/2020", date_order="day_first") == [datetime(2020, 4, 3)]
    with pytest.raises(PaveError, match=r"t\.csv, data row 2: column Cell holds '03/04/2020'.*date_order"):
        read("time", "04/04/2020", "03/04/2020")
    with pytest.raises(PaveError, match=r"data row 2.*date_order is day_first"):
        read("time", "13/04/2020", "04/13/2020")


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        ("3/14/20 8:30", "no century"),
        ("43904.35", "a number where a date belongs"),
        ("2150/03/14 25:00", "not a date"),
        ("2150/03/14 13:00 PM", "not a date"),
        ("14 Foo 2150", "not a date"),
        ("2150-03-14 08:30 EST", "not a date"),
    ],
)
def test_a_time_that_cannot_be_told_is_refused(read, cell, cause):
    with pytest.raises(PaveError, match=cause):
        read("time", cell)


def test_times_with_and_without_an_offset_meet_only_in_a_stated_zone(read):
    cells = "2020-01-14 08:30", "2020-01-14T07:30Z", "2020-07-14T06:30Z"
    assert [time.hour for time in read("time", *cells, time_zone="Europe/Berlin")] == [8, 8, 7]
    with pytest.raises(PaveError, match=r"column Cell of t\.csv.*time_zone"):
        read("time", *cells)
    assert read("time", "1950-01-01", "2020-01-14T07:30Z")[0] == datetime(1950, 1, 1)


@pytest.mark.parametrize(
    ("cells", "separator", "numbers"),
    [
        (["1.350", "38,4"], ";", [1350, 38.4]),
        (["1.350", "38.4"], ";", [1.35, 38.4]),
        (["1,350", "38,4"], ";", [1.35, 38.4]),
        (["1,350", "38.4"], ",", [1350, 38.4]),
        (["1.350", "7"], "\t", [1.35, 7]),
        (["1.350,5", "1\u00a0350,5", "1'350.5", "0,125"], ";", [1350.5, 1350.5, 1350.5, 0.125]),
        (["\u22122.5", "\uff18\uff18", "1,5e2", "NaN", "n/a"], ",", [-2.5, 88, 150, None, None]),
    ],
)
def test_a_number_in_any_spelling(read, cells, separator, numbers):
    assert read("number", *cells, separator=separator) == numbers


def test_a_mark_that_may_group_thousands_needs_the_setting(read):
    with pytest.raises(PaveError, match=r"column Cell holds '1\.350'.*decimal_mark"):
        read("number", "7", "1.350", separator=";")
    assert read("number", "1.350", separator=";", decimal_mark=",") == [1350]
    assert read("number", "1.350", separator=";", decimal_mark=".") == [1.35]


def test_a_reading_keeps_its_text(read):
    found = [tuple(cell.values()) for cell in read("reading", "5", "<0,5", "high")]
    assert found == [(5, None), (0.5, "<0,5"), (None, "high")]


def test_encodings_and_old_line_ends(tmp_path):
    path = tmp_path / "t.csv"
    for encoding, line_end in ("cp1252", "\r\n"), ("utf-16", "\r\n"), ("utf-8", "\r"):
        path.write_bytes(f"n,cell{line_end}1,Müller{line_end}2,NA".encode(encoding))
        assert column(path, "text", encoding=encoding) == ["Müller", "NA"]


@pytest.mark.parametrize(
    ("kind", "stored", "expected"),
    [
        ("text", pa.array([7.0, None, 1e15]), ["7", None, "1000000000000000"]),
        ("text", pa.array(["007"]).dictionary_encode(), ["007"]),
        ("number", pa.array([38.4, float("nan")], pa.float32()), [38.4, None]),
        ("number", pa.array(["1,350", "38,4"]), [1.35, 38.4]),
        ("time", pa.array([EVENING.replace(tzinfo=UTC)], pa.timestamp("ns", "Asia/Tokyo")), [EVENING]),
        ("time", pa.array([date(2150, 3, 14)]), [datetime(2150, 3, 14)]),
        ("time", pa.array(["01/03/2150", "14/03/2150 20:30"]), [datetime(2150, 3, 1), EVENING]),
        ("time", pa.nulls(1), [None]),
    ],
)
def test_parquet_columns_of_any_type(tmp_path, kind, stored, expected):
    path = tmp_path / "a [b].parquet"
    pq.write_table(pa.table({"N": [1] * len(stored), "CELL": stored}), path)
    assert column(path, kind) == expected


def test_a_cut_off_parquet_file_is_named(tmp_path):
    (tmp_path / "t.parquet").write_bytes(b"PAR1")
    with pytest.raises(PaveError, match=r"Cannot read .*t\.parquet as Parquet"):
        column(tmp_path / "t.parquet", "text")


def test_the_settings_reach_mimic_files(tmp_path):
    files = MimicFiles()
    files.stay()
    folder = files.write(tmp_path / "mimic")
    [(subject, intime)] = query(warehouse_of(folder, "mimic3"), "SELECT subject_id, intime FROM stays")
    path = folder / "PATIENTS.csv"
    path.write_text(f"subject_id;gender;dob\n{subject};F;01/12/{intime.year - 50}\n")
    with pytest.raises(PaveError, match=r"PATIENTS\.csv.*column dob.*date_order"):
        warehouse_of(folder, "mimic3")
    for order, age in ("month_first", 50), ("day_first", 49):
        assert query(warehouse_of(folder, "mimic3", f'date_order = "{order}"'), "SELECT age FROM stays") == [
            (age,)
        ]
