"""The PhysioNet/CinC Challenge 2019: hourly rows from two hospitals, labelled for Sepsis-3."""

from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from pipelines.sources.base import Source, Task
from pipelines.sources.record_files import Record, find_records

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

    from pipelines.concepts import Concept


class Physionet2019(Source):
    tables: ClassVar[tuple[str, ...]] = ("records",)

    def tasks(self) -> dict[str, Task]:
        return {"sepsis3": Task("sepsis3"), "sirs": Task("sirs")}

    def trusted_hours(self) -> float:
        # After this, a record that goes on is nearly always a septic one.
        return 48

    def default_cohorts(self) -> list[str]:
        return ["sepsis3-6h"]

    def files(self) -> list[Path]:
        return [record.path for record in self._records()]

    def load(self, connection: "DuckDBPyConnection", concepts: "list[Concept]") -> None:
        from pipelines.sources.physionet_reader import load_2019

        load_2019(connection, self._records(), self.with_outcomes)

    def _records(self) -> list[Record]:
        return find_records(self.path, r"(.+)\.psv", "training_setA/p000001.psv")
