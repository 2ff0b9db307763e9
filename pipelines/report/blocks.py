"""What a page is made of. The templates escape every text in these, and trust only a figure's SVG."""

import re
from base64 import b64encode
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl
from jinja2 import Environment, PackageLoader, StrictUndefined

from pipelines.files import csv_text
from pipelines.report.charts import Chart, svg_of

Row = dict[str, Any]
Column = str | Callable[[Row], str]
"""The name of a text column, or a function that writes a figure. A second line is shown smaller."""

NOTHING = "\N{EN DASH}"


@dataclass(frozen=True)
class Table:
    caption: str
    data: pl.DataFrame
    """What the download holds."""
    columns: Mapping[str, Column]
    note: str = ""
    shown: Sequence[Row] | None = None
    """The rows on the page, where they are fewer than those of `data` or laid out otherwise."""

    def rows(self) -> list[list[str]]:
        return [
            [(row[each] or NOTHING) if isinstance(each, str) else each(row) for each in self.columns.values()]
            for row in (self.data.to_dicts() if self.shown is None else self.shown)
        ]

    def file_name(self) -> str:
        return "-".join(re.findall("[a-z0-9]+", self.caption.lower())[:6]) + ".csv"

    def download(self) -> str:
        # The byte-order mark makes spreadsheets read units such as µg as UTF-8.
        text = csv_text(self.data.with_columns(pl.col(pl.String).str.replace_all("\n", ", ")))
        return "data:text/csv;base64," + b64encode(text.encode("utf-8-sig")).decode()


@dataclass(frozen=True)
class Figure:
    caption: str
    chart: Chart
    note: str = ""

    def svg(self) -> str | None:
        return svg_of(self.chart)


@dataclass(frozen=True)
class Flow:
    steps: Sequence[Row]
    """Each has a `text` and a `count`, which is negative for a loss."""


@dataclass(frozen=True)
class Legend:
    entries: Sequence[tuple[str, str, str]]
    """A symbol, its colour and its meaning."""


@dataclass(frozen=True)
class Card:
    title: str
    key: str
    cautions: Sequence[str]
    facts: Mapping[str, Sequence[str]]


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence["Block"]
    anchor: str = ""
    subtitle: str = ""
    folded: bool = False


@dataclass(frozen=True)
class Grid:
    """Blocks side by side, as far as the page's width allows."""

    blocks: Sequence["Block"]


Block = str | Table | Figure | Flow | Legend | Card | Section | Grid | None


def is_empty(block: Block) -> bool:
    """Whether there is nothing to show, so that a heading never stands over nothing."""
    if isinstance(block, Section | Grid):
        return all(map(is_empty, block.blocks))
    return block.data.is_empty() if isinstance(block, Table) else not block


def render(title: str, lead: str, cautions: Iterable[str], sections: Iterable[Section]) -> str:
    environment = Environment(
        loader=PackageLoader("pipelines.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.tests["empty"] = is_empty
    environment.filters["kind"] = lambda block: type(block).__name__
    return environment.get_template("page.html.jinja").render(
        title=title, lead=lead, cautions=list(cautions), sections=[s for s in sections if not is_empty(s)]
    )


def written(value: float | None, form: str) -> str:
    return (
        NOTHING if value is None else format(value, form if form.endswith("d") else _no_negative_zero(form))
    )


def _no_negative_zero(form: str) -> str:
    return f"+z{form[1:]}" if form.startswith("+") else f"z{form}"


def number(name: str, form: str = ",d") -> Callable[[Row], str]:
    return lambda row: written(row[name], form)


def span(low: float | None, high: float | None, form: str) -> str:
    return "" if low is None or high is None else f"{written(low, form)} to {written(high, form)}"


def with_range(
    form: str, middle: str = "estimate", low: str = "low", high: str = "high"
) -> Callable[[Row], str]:
    return lambda row: f"{written(row[middle], form)}\n{span(row[low], row[high], form)}".strip()


def yes_or_no(name: str) -> Callable[[Row], str]:
    return lambda row: "yes" if row[name] else "no"


def cross_table(
    caption: str,
    data: pl.DataFrame,
    down: Mapping[str, str],
    across: str,
    cell: Callable[[Row], str],
    note: str = "",
    headings: Mapping[str, str] | None = None,
) -> Table:
    """A long table, shown with a column for each value of `across`. `down` has the headings of the row keys."""
    rows: dict[tuple[str, ...], Row] = {}
    for row in data.iter_rows(named=True):
        key = tuple(row[name] for name in down.values())
        rows.setdefault(key, {**row, "cells": {}})["cells"][row[across]] = cell(row)

    def column(value: str) -> Column:
        return lambda row: row["cells"].get(value, NOTHING)

    values = data[across].unique(maintain_order=True)
    columns: dict[str, Column] = {**down, **{(headings or {}).get(v, v): column(v) for v in values}}
    return Table(caption, data, columns, note, list(rows.values()))


def listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
