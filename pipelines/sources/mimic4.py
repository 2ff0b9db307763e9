"""MIMIC-IV, as PhysioNet publishes it, or with its tables in one folder."""

from pathlib import Path
from typing import ClassVar

from pipelines.sources.files import find_table
from pipelines.sources.mimic import Mimic

MODULES = {
    "patients": "hosp",
    "admissions": "hosp",
    "icustays": "icu",
    "prescriptions": "hosp",
    "microbiologyevents": "hosp",
    "inputevents": "icu",
    "labevents": "hosp",
    "chartevents": "icu",
}


class Mimic4(Mimic):
    release: ClassVar[int] = 4
    tables: ClassVar[tuple[str, ...]] = tuple(MODULES)

    def _find(self, table: str) -> Path:
        module = self.path / MODULES[table]
        return find_table(module if module.is_dir() else self.path, table)
