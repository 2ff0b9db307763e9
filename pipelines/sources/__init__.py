"""The one place where a source is added."""

from importlib import import_module

from pipelines.errors import PaveError, unknown
from pipelines.sources.base import Source

# Imported by name, so that one source's code is no part of another's fingerprint.
SOURCES = {
    "mimic3": "pipelines.sources.mimic3:Mimic3",
    "mimic4": "pipelines.sources.mimic4:Mimic4",
    "physionet2012": "pipelines.sources.physionet2012:Physionet2012",
    "physionet2019": "pipelines.sources.physionet2019:Physionet2019",
    "tables": "pipelines.sources.tables:Tables",
    "meds": "pipelines.sources.meds:Meds",
    "mhealth": "pipelines.sources.mhealth:Mhealth",
    "ppg_dalia": "pipelines.sources.ppg_dalia:PpgDalia",
}


def source_class(kind: str) -> type[Source]:
    if kind not in SOURCES:
        raise PaveError(unknown("source kind", kind, SOURCES))
    module, name = SOURCES[kind].split(":")
    return getattr(import_module(module), name)
