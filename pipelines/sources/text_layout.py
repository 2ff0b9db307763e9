"""Open a delimited text file and find its header. `delimited` reads the large tables."""

import csv
import re
import unicodedata
from codecs import BOM_UTF8
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from io import BufferedIOBase, BufferedReader
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
from isal import igzip, isal_zlib

from pipelines.errors import PaveError
from pipelines.sources.spelling import current_spelling

SEPARATORS = ",;\t|"
MAX_TITLE_LINES = 50
MAX_LINE_BYTES = 1 << 20

Aliases = Mapping[str, Sequence[str | int]]
"""What a file may call each column, the best first. A number is a column's place."""


class MissingColumnError(PaveError):
    def __init__(self, message: str, missing: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.missing = missing


@dataclass(frozen=True)
class Header:
    separator: str
    names: list[str]
    """Trimmed and in lower case. A wanted column has the name that it was asked for by."""
    written: dict[str, str] = field(default_factory=dict)
    """For each wanted column that the file has, what the file calls it."""
    others: dict[int, str] = field(default_factory=dict)
    """The same for the other columns, by their place."""

    @property
    def decimal_comma(self) -> bool:
        return self.separator == ";"


@contextmanager
def open_bytes(path: Path, encoding: str | None = None) -> Iterator[tuple[BufferedIOBase, Callable[[], int]]]:
    """Yield the file's text as UTF-8 bytes, and a function that tells how much of the file is read."""
    encoding = encoding or current_spelling().encoding
    with _inflated(path) as (stream, position):
        if encoding != "utf-8":
            stream = BufferedReader(
                pa.transcoding_input_stream(pa.PythonFile(stream, "r"), encoding, "utf-8")
            )
        try:
            yield stream, position
        except UnicodeError as error:
            raise PaveError(f"{path} is not {encoding} text. Name its encoding in pave.toml.") from error


@contextmanager
def _inflated(path: Path) -> Iterator[tuple[Any, Callable[[], int]]]:
    try:
        raw = path.open("rb")
    except OSError as error:
        raise PaveError(f"Cannot read {path}: {error.strerror}.") from error
    with raw:
        if path.suffix.lower() != ".gz":
            yield raw, raw.tell
            return
        try:
            with igzip.IGzipFile(fileobj=raw) as inflated:
                try:
                    yield inflated, raw.tell
                except PaveError:
                    # Damage inflates to nonsense long before the checksum at the end gives it away.
                    while inflated.read(MAX_LINE_BYTES):
                        pass
                    raise
        except EOFError as error:
            raise PaveError(f"{path} is cut off: its gzip data ends early. Download it again.") from error
        except (igzip.BadGzipFile, isal_zlib.error) as error:  # type: ignore[misc]
            raise PaveError(f"{path} is corrupt or not a gzip file ({error}). Download it again.") from error


def plain_name(name: str) -> str:
    """A name without its letter case and the marks between its words. A sign, and a gap between digits, stay."""
    text = re.sub(r"(?<=\w)-(?=\w)|\s-\s|\.(?!\d)", " ", unicodedata.normalize("NFKC", name).casefold())
    return re.sub(r"(?<!\d) | (?!\d)", "", re.sub(r"[\s_]+", " ", text))


def match_header(
    path: Path,
    separator: str,
    cells: list[str],
    columns: Collection[str],
    aliases: Aliases,
) -> Header:
    """Find `columns` among a header's cells."""
    names = [cell.lower() for cell in cells]
    plain = [plain_name(cell) for cell in cells]
    places: dict[str, int] = {}
    for column in columns:
        for alias in aliases.get(column, [column]):
            if isinstance(alias, int):
                places |= {column: alias} if alias < len(cells) else {}
                break
            wanted = plain_name(alias)
            alike = [place for place, name in enumerate(plain) if name == wanted]
            found = [place for place in alike if names[place] == alias.lower()] or alike
            if len(found) > 1:
                raise PaveError(f"{path} has two columns named {alias}.")
            if found:
                places[column] = found[0]
                break
    if len(set(places.values())) < len(places):
        raise PaveError(f"{path}: the settings use one of its columns for two purposes.")
    asked = {place: column for column, place in places.items()}
    return Header(
        separator,
        [
            asked.get(place, f"{name} (unused)" if name in columns else name)
            for place, name in enumerate(names)
        ],
        {column: cells[place] for column, place in places.items()},
        {place: cell for place, cell in enumerate(cells) if place not in asked},
    )


def require_columns(path: Path, header: Header, columns: Collection[str]) -> None:
    if missing := [column for column in columns if column not in header.written]:
        raise MissingColumnError(f"{path} has no column {', '.join(missing)}.", missing)


def find_header(
    path: Path,
    rows: Iterable[Mapping[str, list[str]]],
    columns: Collection[str],
    optional: Collection[str] = (),
    aliases: Aliases | None = None,
) -> tuple[Header, int]:
    """The first row that names all of `columns`, less the optional ones, and the count of rows up to it.

    Each of `rows` gives its cells under each separator that it could have.
    """
    required = [column for column in columns if column not in optional]
    nearest = Header(",", [])
    for number, row in enumerate(islice(rows, MAX_TITLE_LINES), start=1):
        for separator, cells in row.items():
            header = match_header(path, separator, cells, columns, aliases or {})
            if header.written and all(column in header.written for column in required):
                return header, number
            nearest = max(nearest, header, key=lambda each: len(each.written))
    require_columns(path, nearest, required)
    return nearest, MAX_TITLE_LINES


def read_header(
    stream: BufferedIOBase,
    path: Path,
    columns: Collection[str],
    optional: Collection[str] = (),
    aliases: Aliases | None = None,
) -> tuple[Header, bytes]:
    """The header, and what was read of the rows after it."""
    lines: list[bytes] = []

    def rows() -> Iterator[dict[str, list[str]]]:
        # Where lines end in a bare carriage return, one read brings many of them.
        while found := stream.readline(MAX_LINE_BYTES).splitlines(keepends=True):
            lines.extend(found)
            for text in (line.decode("utf-8-sig", errors="replace") for line in found):
                yield {separator: split_line(text, separator) for separator in SEPARATORS}
        if not lines:
            raise PaveError(f"{path} is empty.")

    try:
        header, count = find_header(path, rows(), columns, optional, aliases)
    except MissingColumnError as error:
        if b"\0" in lines[0] or not lines[0].removeprefix(BOM_UTF8).isascii():
            hint = 'If it is not UTF-8 text, name its encoding in pave.toml, such as encoding = "utf-16".'
            raise MissingColumnError(f"{error} {hint}", error.missing) from None
        raise
    return header, b"".join(lines[count:])


def split_line(line: str, separator: str) -> list[str]:
    try:
        return [cell.strip().strip('"').strip() for cell in next(csv.reader([line], delimiter=separator), [])]
    except csv.Error:
        return []


def read_records(
    path: Path, columns: Collection[str], numbers: Collection[str] = (), encoding: str | None = None
) -> list[dict[str, str]]:
    """The filled cells of each row of a small table that has at least `columns`."""
    with open_bytes(path, encoding) as (stream, _):
        header, start = read_header(stream, path, columns)
        try:
            lines = (start + stream.read()).decode("utf-8").splitlines(keepends=True)
            rows = [row for row in csv.reader(lines, delimiter=header.separator) if "".join(row).strip()]
        except (UnicodeDecodeError, csv.Error) as error:
            raise PaveError(f"{path} is not a UTF-8 table: {error}.") from error
    names = [name.replace(" ", "_") for name in header.names]
    for number, row in enumerate(rows, start=1):
        for name, cell in zip(names, row, strict=False):
            if (
                header.decimal_comma
                and name in numbers
                and re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", cell.strip())
            ):
                raise PaveError(
                    f"{path}, data row {number}: the point in {cell} may group thousands. Leave it out."
                )
        if "".join(row[len(header.names) :]).strip():
            raise PaveError(f"{path}, data row {number}: it has more fields than the header.")
    return [
        {
            name: cell.strip().replace(",", ".") if header.decimal_comma and name in numbers else cell.strip()
            for name, cell in zip(names, row, strict=False)
            if cell.strip()
        }
        for row in rows
    ]
