import csv
import gzip
import io
import random
from datetime import datetime

import pytest

from pipelines.errors import PaveError
from pipelines.sources import delimited
from pipelines.sources.columns import Columns
from pipelines.sources.delimited import read_blocks

COLUMNS = Columns({"id": "integer", "time": "time", "note": "text", "value": "number"}, filled=["id"])
HEADER = "id,time,note,value\n"
CLEAN = HEADER + "1,2150-03-10 08:30:00,007,38.4\n2,2150-03-11,,\n"
ROWS = [
    {"id": 1, "time": datetime(2150, 3, 10, 8, 30), "note": "007", "value": 38.4},
    {"id": 2, "time": datetime(2150, 3, 11), "note": None, "value": None},
]


@pytest.fixture(autouse=True, params=[16, delimited.BLOCK_BYTES])
def block_bytes(request, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", request.param)


def read(path, content, columns=COLUMNS):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return [row for block, _ in read_blocks(path, columns) for row in block.to_pylist()]


SAME = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "no last line end": CLEAN.rstrip(),
    "upper-case quoted header": CLEAN.replace(HEADER, '"ID","TIME","NOTE","VALUE"\n'),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "title": "Export of vital signs\n\n" + CLEAN,
    "blank rows": CLEAN.replace("\n", "\n\n,,,\n  \n" + "\n" * 40),
    "padding": CLEAN.replace("1,2150-03-10 08:30:00,007,38.4", " 1, 2150-03-10 08:30:00, 007, 38.4 "),
    "from pandas or R": HEADER + "1.0,2150-03-10T08:30:00,007,38.4\n2.0,2150-03-11,,NA\n",
    "other columns": (
        'value,x,id,note,time\n38.4,"a,\n\n""b""\nc",1,007,2150-03-10 08:30\n,5" tube,2,,2150-03-11\n'
    ),
}


@pytest.mark.parametrize("form", SAME)
def test_ordinary_forms_read_as_the_clean_file(tmp_path, form):
    assert read(tmp_path / "a [b] 'c'.csv", SAME[form]) == ROWS


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_no_block_ends_inside_a_quoted_value(tmp_path, quoting):
    choose = random.Random(0)
    notes = ["".join(choose.choices('a1,"\n', k=choose.randrange(8))) for _ in range(300)]
    text = io.StringIO()
    csv.writer(text, quoting=quoting, lineterminator="\n").writerows([("id", "note"), *enumerate(notes)])
    rows = read(tmp_path / "t.csv", text.getvalue(), Columns({"id": "integer", "note": "text"}))
    assert rows == [{"id": place, "note": note.strip() or None} for place, note in enumerate(notes)]


def test_gzip_members_are_joined(tmp_path):
    members = gzip.compress(CLEAN[:30].encode()) + gzip.compress(CLEAN[30:].encode())
    assert read(tmp_path / "t.CSV.GZ", members) == ROWS


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        (CLEAN.replace("time,", "date,"), "no column time"),
        (CLEAN.replace("value\n", "value,ID\n"), "two columns named id"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (CLEAN + "3,2150-03", "data row 3: it has 2 fields where the header has 4, so the file is cut off"),
        (CLEAN + '3,2150-03-11,,"38', "cut off"),
        (CLEAN + "3,2150-03-11,,38,4\n", "data row 3: it has 5 fields"),
        (CLEAN + "3,2150-03-11,,high\n", "data row 3: column value holds 'high', not a number"),
        (HEADER + '3,2150-03-11,,"1,234"\n', "data row 1: column value holds '1,234'.* decimal_mark"),
        (CLEAN + "3.5,2150-03-11,,\n", "data row 3: column id holds '3.5', not a whole number"),
        (CLEAN + "3,2150-02-30,,\n", "data row 3: column time holds '2150-02-30', not a date"),
        (CLEAN + "3,03/04/2150,,\n", "data row 3: column time holds '03/04/2150'.* date_order"),
        (CLEAN + ",2150-03-11,,\n", "data row 3: column id is empty"),
        (CLEAN.encode() + b"3,2150-03-11,\xb0C,\n", "data row 3: column note .* not UTF-8"),
        (CLEAN.encode() + b"3,2150-03-11,,38\xb0\n", "data row 3: column value .* not UTF-8"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, content, cause):
    with pytest.raises(PaveError, match=f"table.csv.* {cause}"):
        read(tmp_path / "table.csv", content)


def test_unwanted_rows_keep_their_place_in_row_numbers(tmp_path):
    columns = Columns(COLUMNS.kinds, only=("id", [2]))
    assert read(tmp_path / "t.csv", CLEAN, columns) == ROWS[1:]
    with pytest.raises(PaveError, match="data row 3: column value"):
        read(tmp_path / "t.csv", CLEAN + "2,,,high\n", columns)


def test_damage_anywhere_in_a_gzip_file_is_named(tmp_path):
    numbers = random.Random(0)
    whole = gzip.compress((HEADER + "".join(f"{n},,,{numbers.random()}\n" for n in range(40))).encode())
    for place in range(12, len(whole) - 1, 41):
        with pytest.raises(PaveError, match=r"t\.csv\.gz is cut off"):
            read(tmp_path / "t.csv.gz", whole[:place])
        with pytest.raises(PaveError, match=r"t\.csv\.gz is (corrupt|cut off)"):
            read(tmp_path / "t.csv.gz", whole[:place] + bytes([whole[place] ^ 0xFF]) + whole[place + 1 :])
    with pytest.raises(PaveError, match="not a gzip file"):
        read(tmp_path / "t.csv.gz", "<html>Please log in</html>")
