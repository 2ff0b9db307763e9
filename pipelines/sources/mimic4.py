"""MIMIC-IV, as PhysioNet publishes it."""

from typing import ClassVar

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
    homes: ClassVar[dict[str, str]] = MODULES
