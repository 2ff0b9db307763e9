"""Other files, read as a saved model's training data was, and compared with it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from duckdb import DuckDBPyConnection

from pipelines.errors import PaveError, first_few
from pipelines.scratch import scratch_folder
from pipelines.settings import read_settings
from pipelines.sources import source_class
from pipelines.sources.base import Source
from pipelines.sources.learnt import Learnt
from pipelines.sources.units import plain_unit
from pipelines.study import Study, protect
from pipelines.warehouse.genders import is_strange, strange_genders

FEWEST_IMPLAUSIBLE = 10


def other_source(study: Study, data: str | os.PathLike[str], kind: str | None) -> Source:
    """`data` is a folder, read with the study's [source] settings, or a pave.toml that has its own."""
    path, source = Path(data).expanduser().resolve(), study.settings.source
    if path.suffix == ".toml" and path.is_file():
        source = Study(path.parent, read_settings(path)).source
        if kind not in (None, source.kind):
            raise PaveError(f"{path} describes a {source.kind} source, not {kind}.")
        return source
    if kind not in (None, source.kind):
        return source_class(kind)(kind=kind, path=path)
    return source.model_copy(update={"path": path})


@contextmanager
def study_of(study: Study, source: Source) -> Iterator[Study]:
    """A passing study with the same settings and other files. It lies inside `study`, as it holds patient data."""
    settings = study.settings.model_copy(update={"source": source, "concepts": study.concepts_file})
    protect(study.folder)
    before = _versions(source)
    with scratch_folder(study.folder, ".scoring-") as folder:
        yield Study(folder, settings)
    if _versions(source) != before:
        raise PaveError(f"The files in {source.path} changed while they were being read. Run again.")


def _versions(source: Source) -> dict[Path, tuple[int, int]]:
    return {path: ((stat := path.stat()).st_size, stat.st_mtime_ns) for path in source.files()}


def compare(connection: DuckDBPyConnection, learnt: Learnt, data: Path) -> list[str]:
    """Refuse a warehouse whose units or codings are not the model's. Returns notes on the lesser differences."""
    units = dict(connection.sql("SELECT variable, unit FROM variables").fetchall())
    implausible = connection.sql("""
        SELECT variable, sum(rows) FILTER (rule = 'implausible') AS lost FROM quality GROUP BY variable
        HAVING lost > coalesce(sum(rows) FILTER (rule IN ('kept', 'merged into a median')), 0) ORDER BY variable
    """).fetchall()
    for name in (name for name, rows in implausible if name in learnt.units and rows >= FEWEST_IMPLAUSIBLE):
        raise PaveError(
            f"{data}: most values of {name} are impossible in {learnt.units[name] or 'its usual scale'}."
        )
    shared = learnt.units.keys() & units.keys()
    if not shared:
        raise PaveError(f"{data} has none of the model's variables ({first_few(learnt.units)}).")
    for name in sorted(shared):
        if learnt.units[name] and units[name] and plain_unit(learnt.units[name]) != plain_unit(units[name]):
            raise PaveError(
                f"{data} has {name} in {units[name]}, but the model learnt it in {learnt.units[name]}."
            )
    _refuse_other_genders(connection, learnt, data)
    differences = {
        "Ignored, since the model does not use them": units.keys() - shared,
        "Used by the model, but never measured in these files": learnt.units.keys() - shared,
        "Left out as impossible in most of their rows": [
            name for name, _ in implausible if name in learnt.units
        ],
    }
    return [f"{what}: {first_few(names)}." for what, names in differences.items() if names]


def _refuse_other_genders(connection: DuckDBPyConnection, learnt: Learnt, data: Path) -> None:
    found = {
        code
        for (code,) in connection.sql("SELECT DISTINCT gender FROM stays WHERE gender NOTNULL").fetchall()
    }
    lacks_letters = any(map(is_strange, learnt.genders)) and (found & {"F", "M"}) - set(learnt.genders)
    if lacks_letters or set(strange_genders(connection)) - set(learnt.genders):
        raise PaveError(
            f"{data} gives gender as {first_few(found)}, but the model learnt it as "
            f"{first_few(learnt.genders or 'FM')}. Write it in those codes."
        )
