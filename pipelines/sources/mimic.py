"""What MIMIC-III and MIMIC-IV have in common."""

from abc import abstractmethod
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from pipelines.sources.base import Source, Task

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

    from pipelines.concepts import Concept

# The other tables serve only the labels.
INPUT_TABLES = ("patients", "icustays", "labevents", "chartevents")


class Mimic(Source):
    release: ClassVar[int]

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
        return list(self._files().values())

    def load(self, connection: "DuckDBPyConnection", concepts: "list[Concept]") -> None:
        from pipelines.sources.mimic_reader import load_mimic

        load_mimic(connection, self.release, self._files(), concepts)

    def _files(self) -> dict[str, Path]:
        wanted = [name for name in self.tables if self.with_outcomes or name.lower() in INPUT_TABLES]
        return {name: self._find(name) for name in wanted}

    @abstractmethod
    def _find(self, table: str) -> Path: ...
