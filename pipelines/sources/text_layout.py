"""Open a delimited text file and find its header. Light to import; `delimited` reads the large tables."""

import csv
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from io import BufferedIOBase
from pathlib import Path

from isal import igzip, isal_zlib

from pipelines.errors import PaveError

SEPARATORS = ",;\t|"
MAX_TITLE_LINES = 50
MAX_LINE_BYTES = 1 << 20


@dataclass(frozen=True)
class Header:
    separator: str
    names: list[str]
    """Trimmed and in lower case."""

    @property
    def decimal_comma(self) -> bool:
        return self.separator == ";"


@contextmanager
def open_bytes(path: Path) -> Iterator[tuple[BufferedIOBase, Callable[[], int]]]:
    """Yield the file's inflated bytes, and a function that tells how much of the file is read."""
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


def read_header(stream: BufferedIOBase, path: Path, columns: Collection[str]) -> Header:
    """Read up to and including the first line that names all of `columns`."""
    missing = list(columns)
    for number in range(MAX_TITLE_LINES):
        line = stream.readline(MAX_LINE_BYTES).decode("utf-8-sig", errors="replace")
        if not line and number == 0:
            raise PaveError(f"{path} is empty.")
        if "\0" in line or "\r" in line.rstrip():
            raise PaveError(f"{path} is not UTF-8 text with LF or CRLF line ends. Save it as 'CSV UTF-8'.")
        for separator in SEPARATORS:
            names = [name.strip().strip('"').strip().lower() for name in _split(line, separator)]
            absent = [column for column in columns if column not in names]
            if not absent:
                for repeated in (column for column in columns if names.count(column) > 1):
                    raise PaveError(f"{path} has two columns named {repeated}.")
                return Header(separator, names)
            missing = min(missing, absent, key=len)
    raise PaveError(f"{path} has no column {', '.join(missing)}.")


def _split(line: str, separator: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=separator), [])
    except csv.Error:
        return []


def read_records(path: Path, columns: Collection[str], numbers: Collection[str] = ()) -> list[dict[str, str]]:
    """The filled cells of each row of a small table that has at least `columns`."""
    with open_bytes(path) as (stream, _):
        header = read_header(stream, path, columns)
        try:
            lines = stream.read().decode("utf-8").splitlines(keepends=True)
            rows = [row for row in csv.reader(lines, delimiter=header.separator) if "".join(row).strip()]
        except (UnicodeDecodeError, csv.Error) as error:
            raise PaveError(f"{path} is not a UTF-8 table: {error}.") from error
    for number, row in enumerate(rows, start=1):
        if "".join(row[len(header.names) :]).strip():
            raise PaveError(f"{path}, data row {number}: it has more fields than the header.")
    return [
        {
            name: cell.strip().replace(",", ".") if header.decimal_comma and name in numbers else cell.strip()
            for name, cell in zip(header.names, row, strict=False)
            if cell.strip()
        }
        for row in rows
    ]
