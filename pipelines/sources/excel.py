"""Read a sheet of a workbook as typed Arrow tables. Its cells are parsed as those of a text file are."""

import warnings
from collections.abc import Iterator
from datetime import datetime, time, timedelta
from decimal import Decimal
from functools import lru_cache
from pathlib import Path
from typing import Any

import pyarrow as pa

from pipelines.errors import PaveError, first_few, toml, unknown
from pipelines.sources.cells import Kind, convert
from pipelines.sources.columns import Columns, numbered, type_block
from pipelines.sources.spelling import current_spelling
from pipelines.sources.style import Style
from pipelines.sources.text_layout import Header, find_header

Cell = str | float | None


def sheet_rows(path: Path, sheet: str | None) -> list[list[Cell]]:
    sheets = sheets_of(path)
    if sheet is None and len(sheets) > 1:
        raise PaveError(
            f"{path} has several sheets: {first_few(sheets)}. Name one beside the file in pave.toml, "
            f"as in sheet = {toml(next(iter(sheets)))}."
        )
    if not sheets:
        raise PaveError(f"{path} is empty.")
    if sheet is not None and sheet not in sheets:
        raise PaveError(f"{path}: {unknown('sheet', sheet, sheets)}")
    return sheets[sheet or next(iter(sheets))]


def sheets_of(path: Path) -> dict[str, list[list[Cell]]]:
    """Those that hold anything."""
    return _read(path, path.stat().st_ctime_ns)


@lru_cache(maxsize=4)
def _read(path: Path, changed: int) -> dict[str, list[list[Cell]]]:
    from openpyxl import load_workbook

    sheets = {}
    try:
        with (
            path.open("rb") as file,
            warnings.catch_warnings(action="ignore"),
        ):  # of styles, which do not matter
            for sheet in load_workbook(file, read_only=True, data_only=True).worksheets:
                sheet.reset_dimensions()  # Some programs write a wrong size, which would cut the sheet off.
                rows = ([_shown(cell) for cell in row] for row in sheet.iter_rows())
                sheets[sheet.title] = [row for row in rows if any(cell is not None for cell in row)]
    except Exception as error:  # openpyxl lets the errors of zip and XML through.
        raise PaveError(f"Cannot read {path} as an Excel workbook: {error}") from error
    return {name: rows for name, rows in sheets.items() if rows}


def _shown(cell: Any) -> Cell:
    """Only a cell's format tells a date from midnight."""
    match value := cell.value:
        case datetime() if value.time() == time() and "h" not in cell.number_format.lower():
            return str(value.date())
        case timedelta():
            return f"{value.days} days {(datetime.min + value % timedelta(days=1)).time()}"
        case int() | float() if "%" in cell.number_format:
            return f"{_exponent_form(round(value * 100, 10))}%"
        case float() | None:
            return value
    return str(value)


def _exponent_form(number: float) -> str:
    """With no decimal mark, so that it neither needs one nor vouches for that of the cells that are text."""
    exact = Decimal(repr(number))
    exponent = int(exact.as_tuple().exponent)
    return f"{exact.scaleb(-exponent)}e{exponent}"


def _text_of(cell: Cell, kind: Kind = "text") -> str | None:
    if not isinstance(cell, float):
        return cell
    return f"{cell:.15g}" if kind in ("text", "bytes", "integer") else _exponent_form(cell)


def _table(path: Path, columns: Columns) -> tuple[Header, list[list[Cell]]]:
    rows = sheet_rows(path, current_spelling().sheet)
    titles = ({",": [(_text_of(cell) or "").strip() for cell in row]} for row in rows)
    header, count = find_header(path, titles, columns.kinds, columns.optional, columns.aliases)
    return header, rows[count:]


def excel_header(path: Path, columns: Columns) -> Header:
    return _table(path, columns)[0]


def read_excel_blocks(path: Path, columns: Columns) -> Iterator[tuple[pa.Table, int]]:
    header, rows = _table(path, columns)
    places = {name: header.names.index(name) for name in header.written}
    cells = pa.table(
        {
            name: pa.array(
                [_text_of(row[place], columns.kinds[name]) if place < len(row) else None for row in rows],
                pa.binary(),
            )
            for name, place in places.items()
        }
    )

    def blocks(columns: Columns, style: Style) -> Iterator[tuple[pa.Table, int]]:
        yield type_block(cells, columns, header.written, convert, style)

    style = Style(path.name, texts=lambda *kinds: columns.texts(blocks(columns.as_text(), Style()), kinds))
    return numbered(path, blocks(columns, style))
