"""What MIMIC-III and MIMIC-IV have in common."""

from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from pipelines.sources.base import Source, Task
from pipelines.sources.files import find_table, mention_unread

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

    from pipelines.concepts import Concept

# The other tables serve only the labels.
INPUT_TABLES = ("patients", "icustays", "labevents", "chartevents")


class Mimic(Source):
    release: ClassVar[int]
    homes: ClassVar[dict[str, str]] = {}
    """The folder in which the release keeps each table."""

    def tasks(self) -> dict[str, Task]:
        return {
            "mortality": Task("mortality", vitals_only=True),
            "hospital_mortality": Task("hospital_mortality", timed=False, vitals_only=True),
            "sirs": Task("sirs"),
            "sepsis2": Task("sepsis2"),
        }

    def default_cohorts(self) -> list[str]:
        return [f"{task}-{hours}h" for task in ("mortality", "sepsis2") for hours in (4, 6, 8, 10)]

    def files(self) -> list[Path]:
        return [path for parts in self._files().values() for path in parts]

    def chart_file(self) -> Path:
        return self._files()[self.tables[-1]][0]

    def load(self, connection: "DuckDBPyConnection", concepts: "list[Concept]") -> None:
        from pipelines.sources.mimic_reader import load_mimic

        mention_unread(self.path, self.files())
        load_mimic(connection, self.release, self._files(), concepts)

    def _files(self) -> dict[str, list[Path]]:
        wanted = [name for name in self.tables if self.with_outcomes or name.lower() in INPUT_TABLES]
        return {
            name: find_table(self.path, name, self.homes.get(name, ""), copies_allowed=True)
            for name in wanted
        }
