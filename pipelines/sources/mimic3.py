"""MIMIC-III, as PhysioNet publishes it."""

from typing import ClassVar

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
