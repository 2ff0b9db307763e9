"""Open a delimited text file and find its header. Light to import; `delimited` reads the large tables."""

import csv
import re
import unicodedata
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from io import BufferedIOBase, BufferedReader, RawIOBase, TextIOWrapper
from pathlib import Path
from typing import Any

from isal import igzip, isal_zlib

from pipelines.errors import PaveError
from pipelines.sources.spelling import current_spelling

SEPARATORS = ",;\t|"
MAX_TITLE_LINES = 50
MAX_LINE_BYTES = 1 << 20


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

    @property
    def decimal_comma(self) -> bool:
        return self.separator == ";"


class _Recoded(RawIOBase):
    """A text stream as UTF-8 bytes."""

    def __init__(self, text: TextIOWrapper) -> None:
        self.text = text

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        recoded = self.text.read(len(buffer) // 4 or 1).encode()
        buffer[: len(recoded)] = recoded
        return len(recoded)


@contextmanager
def open_bytes(path: Path, encoding: str | None = None) -> Iterator[tuple[BufferedIOBase, Callable[[], int]]]:
    """Yield the file's text as UTF-8 bytes, and a function that tells how much of the file is read."""
    encoding = encoding or current_spelling().encoding
    with _inflated(path) as (stream, position):
        start = stream.peek(1 << 12)
        if encoding == "utf-8" and (b"\n" in start or b"\r" not in start):
            yield stream, position
            return
        try:
            yield BufferedReader(_Recoded(TextIOWrapper(stream, encoding)), MAX_LINE_BYTES), position
        except UnicodeError as error:
            raise PaveError(f"{path} is not {encoding} text. Name its encoding under [source].") from error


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
    """What is left of a name without its letter case and the marks between its words."""
    return re.sub(r"[\s_.-]", "", unicodedata.normalize("NFKC", name).casefold())


def match_header(
    path: Path,
    separator: str,
    cells: list[str],
    columns: Collection[str],
    aliases: Mapping[str, Sequence[str]],
) -> Header:
    """Find `columns` among a header's cells."""
    names = [cell.lower() for cell in cells]
    plain = [plain_name(cell) for cell in cells]
    places: dict[str, int] = {}
    for column in columns:
        for alias in aliases.get(column, [column]):
            alike = [place for place, name in enumerate(plain) if name == plain_name(alias)]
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
    )


def require_columns(path: Path, header: Header, columns: Collection[str]) -> None:
    if missing := [column for column in columns if column not in header.written]:
        raise MissingColumnError(f"{path} has no column {', '.join(missing)}.", missing)


def read_header(
    stream: BufferedIOBase,
    path: Path,
    columns: Collection[str],
    optional: Collection[str] = (),
    aliases: Mapping[str, Sequence[str]] | None = None,
) -> Header:
    """Read up to and including the first line that names all of `columns`, less the optional ones."""
    required = [column for column in columns if column not in optional]
    nearest = Header(",", [])
    for number in range(MAX_TITLE_LINES):
        line = stream.readline(MAX_LINE_BYTES).decode("utf-8-sig", errors="replace")
        if not line and number == 0:
            raise PaveError(f"{path} is empty.")
        if "\0" in line or "\r" in line.rstrip():
            raise PaveError(
                f"{path} is not UTF-8 text. Save it as 'CSV UTF-8', "
                'or name its encoding under [source], such as encoding = "utf-16".'
            )
        for separator in SEPARATORS:
            cells = [name.strip().strip('"').strip() for name in _split(line, separator)]
            header = match_header(path, separator, cells, columns, aliases or {})
            if header.written and all(column in header.written for column in required):
                return header
            nearest = max(nearest, header, key=lambda each: len(each.written))
    require_columns(path, nearest, required)
    return nearest


def _split(line: str, separator: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=separator), [])
    except csv.Error:
        return []


def read_records(
    path: Path, columns: Collection[str], numbers: Collection[str] = (), encoding: str | None = None
) -> list[dict[str, str]]:
    """The filled cells of each row of a small table that has at least `columns`."""
    with open_bytes(path, encoding) as (stream, _):
        header = read_header(stream, path, columns)
        try:
            lines = stream.read().decode("utf-8").splitlines(keepends=True)
            rows = [row for row in csv.reader(lines, delimiter=header.separator) if "".join(row).strip()]
        except (UnicodeDecodeError, csv.Error) as error:
            raise PaveError(f"{path} is not a UTF-8 table: {error}.") from error
    for number, row in enumerate(rows, start=1):
        if "".join(row[len(header.names) :]).strip():
            raise PaveError(f"{path}, data row {number}: it has more fields than the header.")
    names = [name.replace(" ", "_") for name in header.names]
    return [
        {
            name: cell.strip().replace(",", ".") if header.decimal_comma and name in numbers else cell.strip()
            for name, cell in zip(names, row, strict=False)
            if cell.strip()
        }
        for row in rows
    ]
