"""MIMIC-III, as PhysioNet publishes it."""

from pathlib import Path
from typing import ClassVar

from pipelines.sources.files import find_table
from pipelines.sources.mimic import Mimic


class Mimic3(Mimic):
    release: ClassVar[int] = 3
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

    def _find(self, table: str) -> Path:
        return find_table(self.path, table)
