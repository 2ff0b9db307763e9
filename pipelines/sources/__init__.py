"""The one place where a source is added."""

from importlib import import_module

from pipelines.errors import PaveError, unknown
from pipelines.sources.base import Source

# Imported by name, so that one source's code is no part of another's fingerprint.
SOURCES = {
    "mimic3": "pipelines.sources.mimic3:Mimic3",
}


def source_class(kind: str) -> type[Source]:
    if kind not in SOURCES:
        raise PaveError(unknown("source kind", kind, SOURCES))
    module, name = SOURCES[kind].split(":")
    return getattr(import_module(module), name)
