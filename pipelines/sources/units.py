"""Bring a stated unit to that of its variable."""

import re
import unicodedata
from functools import cache
from typing import NamedTuple

from pipelines.resources import sql_path
from pipelines.sources.text_layout import read_records

NO_UNIT = ("", "na", "n/a", "none", "null", "nan", "-", "unk")
# Degrees Celsius are so many times the value, plus so much.
TEMPERATURES = {
    **dict.fromkeys(("c", "degc", "cel", "celsius", "degcelsius"), (1.0, 0.0)),
    **dict.fromkeys(("f", "degf", "fahrenheit", "degfahrenheit"), (1 / 1.8, -32 / 1.8)),
    "kelvin": (1.0, -273.15),
}


class Conversion(NamedTuple):
    factor: float = 1.0
    shift: float = 0.0


@cache
def plain_unit(unit: str | None) -> str:
    """One spelling for all the ways to write a unit; empty for none."""
    text = unicodedata.normalize("NFKC", (unit or "").replace("º", "")).lower()
    text = re.sub(r"^[x\u00d7](?=10)", "", re.sub(r"[\s°^*.\[\]{}()]", "", text))
    text = re.sub(r"^degrees?", "deg", re.sub("\u03bc|mc(?=[gml])", "u", text))
    return "" if text in NO_UNIT else text


def is_unit(text: str) -> bool:
    unit = plain_unit(text)
    parts = unit.removeprefix("/").split("/")
    return unit in TEMPERATURES or (
        not unit.isdigit() and (unit in _sizes() or all(p in _sizes() for p in parts))
    )


def quantity_of(unit: str) -> str:
    """The same for all units that convert into each other, such as 'g/l' for ng/mL."""
    return _measure(plain_unit(unit))[0]


def conversion(variable: str, unit: str, target: str | None) -> Conversion | None:
    """What turns a value in `unit` into one in `target`. None when the unit does not fit."""
    start, end = plain_unit(unit), plain_unit(target)
    if start in ("", end):
        return Conversion()
    if start in TEMPERATURES and end in TEMPERATURES:
        (factor, shift), (end_factor, end_shift) = TEMPERATURES[start], TEMPERATURES[end]
        return Conversion(factor / end_factor, (shift - end_shift) / end_factor)
    # A substance's own rows bridge two quantities, such as moles and grams.
    bridges = [(spelling, to, factor) for name, spelling, to, factor in _rows() if name == variable]
    for first, second, factor in [(start, start, 1.0), *bridges, *((b, a, 1 / f) for a, b, f in bridges)]:
        if (before := _ratio(start, first)) and (after := _ratio(second, end)):
            return Conversion(float(f"{before * factor * after:.14g}"))
    return None


def _ratio(unit: str, other: str) -> float | None:
    (quantity, size), (other_quantity, other_size) = _measure(unit), _measure(other)
    return size / other_size if quantity == other_quantity else None


def _measure(unit: str) -> tuple[str, float]:
    """A unit's quantity, in base units, and how many of those it is. An unknown unit is its own base."""
    if unit in TEMPERATURES:
        return "c", 1.0
    if unit in _sizes():
        base, factor = _sizes()[unit]
        quantity, size = (base, 1.0) if base == unit else _measure(base)
        return quantity, factor * size
    if "/" not in unit:
        return unit, 1.0
    (above, above_size), (below, below_size) = map(_measure, unit.rsplit("/", 1))
    return f"{above}/{below}", above_size / below_size


@cache
def _sizes() -> dict[str, tuple[str, float]]:
    return {spelling: (to, factor) for variable, spelling, to, factor in _rows() if variable is None}


@cache
def _rows() -> list[tuple[str | None, str, str, float]]:
    return [
        (row.get("variable"), spelling, plain_unit(row.get("to")), float(row["factor"]))
        for row in read_records(sql_path("tables/units.csv"), ["factor"], encoding="utf-8")
        for spelling in row["spellings"].split()
    ]
