"""The PhysioNet/CinC Challenge 2012: the first 48 hours of each stay, and who died in hospital."""

import os
from fnmatch import fnmatchcase
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from pipelines.errors import PaveError
from pipelines.sources.base import Source, Task
from pipelines.sources.files import mention_unread, walk
from pipelines.sources.record_files import Record, find_records, published_name, telling_names

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

    from pipelines.concepts import Concept

SET_FOLDER = r"set-([a-z])\b.*"


class Physionet2012(Source):
    tables: ClassVar[tuple[str, ...]] = ("records", "outcomes")

    def tasks(self) -> dict[str, Task]:
        return {"hospital_mortality": Task("hospital_mortality", timed=False)}

    def trusted_hours(self) -> float:
        return 48

    def default_cohorts(self) -> list[str]:
        return ["hospital_mortality-at48h"]

    def files(self) -> list[Path]:
        records = self._records()
        return [record.path for record in records] + self._outcome_files(records)

    def load(self, connection: "DuckDBPyConnection", concepts: "list[Concept]") -> None:
        from pipelines.sources.physionet_reader import load_2012

        records = self._records()
        sites = {
            folder: f"set-{published[1]}" if (published := published_name(folder, SET_FOLDER)) else name
            for folder, name in telling_names(records).items()
        }
        mention_unread(self.path)
        load_2012(
            connection, records, [sites[r.folder].lower() for r in records], self._outcome_files(records)
        )

    def _records(self) -> list[Record]:
        return find_records(self.path, r"([0-9]{1,18})\.txt", "set-a/132539.txt")

    def _outcome_files(self, records: list[Record]) -> list[Path]:
        if not self.with_outcomes:
            return []
        return sorted({path for folder in {r.folder for r in records} for path in self._outcomes_of(folder)})

    def _outcomes_of(self, folder: Path) -> list[Path]:
        """Outcomes-a.txt for set-a: the nearest on the way up, or else any in the source.

        A folder with another name takes every outcome file.
        """
        published = published_name(folder, SET_FOLDER)
        expected = f"Outcomes-{published[1] if published else '*'}.txt"
        way_up = [folder, *(up for up in folder.parents if up.is_relative_to(self.path.parent.parent))]
        for place, names in chain(((up, os.listdir(up)) for up in way_up), walk(self.path)):
            if found := [place / name for name in names if fnmatchcase(name.lower(), expected.lower())]:
                return found
        raise PaveError(f"The records in {folder} have no outcomes: expected {expected} beside that folder.")
