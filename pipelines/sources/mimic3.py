"""MIMIC-III, as PhysioNet publishes it."""

from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from pipelines.sources.base import Source, Task
from pipelines.sources.files import find_table

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

    from pipelines.concepts import Concept


class Mimic3(Source):
    tables: ClassVar[tuple[str, ...]] = (
        "PATIENTS",
        "ADMISSIONS",
        "ICUSTAYS",
        "PRESCRIPTIONS",
        "MICROBIOLOGYEVENTS",
        "INPUTEVENTS_MV",
        "LABEVENTS",
        "CHARTEVENTS",
    )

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
        return [find_table(self.path, name) for name in self.tables]

    def load(self, connection: "DuckDBPyConnection", concepts: "list[Concept]") -> None:
        from pipelines.sources.mimic3_reader import load_mimic3

        load_mimic3(connection, dict(zip(self.tables, self.files(), strict=True)), concepts)
