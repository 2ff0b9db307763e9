"""The PhysioNet/CinC Challenge 2012: the first 48 hours of each stay, and who died in hospital."""

from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from pipelines.errors import PaveError
from pipelines.sources.base import Source, Task
from pipelines.sources.record_files import Record, find_records

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

    from pipelines.concepts import Concept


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
        load_2012(connection, records, self._outcome_files(records))

    def _records(self) -> list[Record]:
        return find_records(self.path, r"([0-9]{1,18})\.txt", "set-a/132539.txt")

    def _outcome_files(self, records: list[Record]) -> list[Path]:
        if not self.with_outcomes:
            return []
        return sorted(
            {path for folder in {record.folder for record in records} for path in _outcomes_of(folder)}
        )


def _outcomes_of(folder: Path) -> list[Path]:
    """Outcomes-a.txt for set-a, in it or beside it. A folder with another name takes every outcome file."""
    letter = folder.name[4:] if folder.name.lower().startswith("set-") else "*"
    expected = f"Outcomes-{letter}.txt"
    for place in folder, folder.parent, folder.parent.parent:
        if found := [path for path in place.iterdir() if Path(path.name.lower()).match(expected.lower())]:
            return found
    raise PaveError(f"The records in {folder} have no outcomes: expected {expected} beside that folder.")
