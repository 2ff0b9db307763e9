"""Bring a stated unit to that of its variable."""

import re
import unicodedata
from functools import cache

from pipelines.resources import sql_path
from pipelines.sources.text_layout import read_records

NO_UNIT = ("", "na", "n/a", "none", "null", "nan", "-", "unk")


def plain_unit(unit: str | None) -> str:
    """One spelling for all the ways to write a unit; empty for none."""
    text = unicodedata.normalize("NFKC", (unit or "").replace("º", "")).lower()
    text = re.sub(r"^[x\u00d7](?=10)", "", re.sub(r"[\s°^*.\[\]{}()]", "", text))
    text = re.sub(r"^degrees?", "deg", re.sub("\u03bc|mc(?=[gml])", "u", text))
    return "" if text in NO_UNIT else text


def factor_to(variable: str, target: str | None, unit: str) -> float | None:
    """What turns a value in `unit` into one in `target`. None when the unit does not fit."""
    start, end = plain_unit(unit), plain_unit(target)
    if start in ("", end):
        return 1.0
    return _factors().get((variable, start, end)) or _factors().get((None, start, end))


@cache
def _factors() -> dict[tuple[str | None, str, str], float]:
    # Fahrenheit has the factor 1: the cleaning tells it from Celsius by value.
    return {
        (row.get("variable"), spelling, plain_unit(row.get("to"))): float(row["factor"])
        for row in read_records(sql_path("tables/units.csv"), ["factor"], encoding="utf-8")
        for spelling in row["spellings"].split()
    }
