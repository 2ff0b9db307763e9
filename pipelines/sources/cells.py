"""Turn a column of text into its type, or say which cell does not fit. Nothing is guessed or rounded."""

from bisect import bisect_left
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

Kind = Literal["text", "integer", "number", "time"]

ARROW_TYPES = {"text": pa.string(), "integer": pa.int64(), "number": pa.float64(), "time": pa.timestamp("us")}
EXPECTED = {
    "text": "UTF-8 text",
    "integer": "a whole number",
    "number": "a number",
    "time": "a date or time such as 2150-03-14 08:30:00",
}
NULL_SPELLINGS = pa.array(["", "NULL", "null", "NA", "\\N"])


class BadRowError(Exception):
    """A fault in one row of a block. Only the reader of the whole file knows the row's true number."""

    def __init__(self, index: int, cause: str) -> None:
        self.index = index
        self.cause = cause


def convert(cells: pa.Array, name: str, kind: Kind, decimal_comma: bool) -> pa.Array:
    """Convert `cells`, which hold the file's bytes."""
    if kind != "text":
        try:
            return cells.view(pa.string()).cast(ARROW_TYPES[kind])
        except (pa.ArrowInvalid, UnicodeDecodeError):
            pass
    text = pc.utf8_trim_whitespace(_cast(cells, name, "text"))
    if kind == "text":
        return text
    text = pc.if_else(pc.is_in(text, NULL_SPELLINGS), None, text)
    if kind == "integer":
        # pandas writes a column of ids that has gaps as 123.0.
        text = pc.replace_substring_regex(text, r"[.,]0$", "")
    if kind == "number" and decimal_comma:
        text = pc.replace_substring(text, ",", ".")
    return _cast(text, name, kind)


def _cast(cells: pa.Array, name: str, kind: Kind) -> pa.Array:
    def fails_by(index: int) -> bool:
        try:
            cells[: index + 1].cast(ARROW_TYPES[kind])
        except pa.ArrowInvalid:
            return True
        return False

    try:
        return cells.cast(ARROW_TYPES[kind])
    except pa.ArrowInvalid as error:
        index = bisect_left(range(len(cells)), True, key=fails_by)
        raise BadRowError(
            index, f"column {name} holds {cells[index].as_py()!r:.60}, not {EXPECTED[kind]}"
        ) from error
