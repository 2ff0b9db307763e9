"""Find the files of a source that keeps one file for each stay. Light to import."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pipelines.errors import PaveError
from pipelines.sources.files import not_found, walk


@dataclass(frozen=True)
class Record:
    stay_id: str
    folder: Path
    name: str

    @property
    def path(self) -> Path:
        return self.folder / self.name


def find_records(root: Path, pattern: str, example: str) -> list[Record]:
    """The files under `root` whose name matches `pattern`. Its first group is the stay's id."""
    wanted = re.compile(pattern, re.IGNORECASE)
    records: dict[str, Record] = {}
    for folder, names in walk(root):
        for match in filter(None, map(wanted.fullmatch, names)):
            record = Record(match[1], folder, match[0])
            if (first := records.setdefault(record.stay_id, record)) is not record:
                raise PaveError(f"{first.path} and {record.path} are the same record. Remove one.")
    if not records:
        raise not_found(root, f"record files: expected files such as {example}")
    return [records[stay_id] for stay_id in sorted(records)]


def published_name(folder: Path, pattern: str) -> re.Match[str] | None:
    """The nearest name on the way to `folder` that a published set gave it."""
    return next(
        filter(None, (re.fullmatch(pattern, name, re.IGNORECASE) for name in folder.parts[::-1])), None
    )


def telling_names(records: Sequence[Record]) -> dict[Path, str]:
    """For each folder of records, the first name on its way that the folders do not all share."""
    folders = {record.folder for record in records}
    levels = zip(*(folder.parts for folder in folders), strict=False)
    shared = next((depth for depth, names in enumerate(levels) if len(set(names)) > 1), None)
    return {folder: folder.name if shared is None else folder.parts[shared] for folder in folders}
