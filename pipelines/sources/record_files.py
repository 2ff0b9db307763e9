"""Find the files of a source that keeps one file for each stay. Light to import."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from pipelines.errors import PaveError


@dataclass(frozen=True)
class Record:
    stay_id: str
    folder: Path
    name: str

    @property
    def path(self) -> Path:
        return self.folder / self.name


def find_records(root: Path, pattern: str, example: str, depth: int = 2) -> list[Record]:
    """The files, up to `depth` folders down, whose name matches `pattern`. Its first group is the stay's id."""
    wanted = re.compile(pattern, re.IGNORECASE)
    records: dict[str, Record] = {}

    def visit(folder: Path, levels_left: int) -> None:
        try:
            entries = [entry for entry in os.scandir(folder) if not entry.name.startswith(".")]
        except OSError as error:
            raise PaveError(f"Cannot read the data folder {folder}: {error.strerror}.") from error
        for entry in entries:
            if match := wanted.fullmatch(entry.name):
                record = Record(match[1], folder, entry.name)
                if (first := records.setdefault(record.stay_id, record)) is not record:
                    raise PaveError(f"{first.path} and {record.path} are the same record. Remove one.")
            elif levels_left and entry.is_dir():
                visit(folder / entry.name, levels_left - 1)

    visit(root, depth)
    if not records:
        raise PaveError(f"{root} has no record files: expected files such as {example}.")
    return [records[stay_id] for stay_id in sorted(records)]
