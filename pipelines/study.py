"""A study: a folder with its pave.toml, everything built from it, and its Dagster history."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pave_model.registry import MODELS
from pipelines.cohorts.keys import CohortKey
from pipelines.errors import PaveError, unknown
from pipelines.settings import DEFAULT_MODELS, Settings, read_settings
from pipelines.sources.base import Source, Task

SETTINGS_FILE = "pave.toml"


@dataclass(frozen=True)
class Study:
    folder: Path
    settings: Settings

    @classmethod
    def open(cls, folder: str | os.PathLike[str]) -> "Study":
        path = Path(folder).resolve() / SETTINGS_FILE
        if not path.is_file():
            raise PaveError(f"{path} does not exist. Start a study with pave init, or try pave demo.")
        study = cls(path.parent, read_settings(path))
        try:
            for key in study.cohorts:
                study.cohort(key)
            for name in study.models:
                check_model(name)
            for task in study.settings.inputs.variables:
                study.task(task)
        except PaveError as error:
            raise PaveError(f"{path}: {error}") from error
        return study

    @cached_property
    def source(self) -> Source:
        source = self.settings.source
        return source.model_copy(update={"path": self.locate(source.path)})

    @property
    def concepts_file(self) -> Path | None:
        return self.locate(self.settings.concepts) if self.settings.concepts else None

    @property
    def cohorts(self) -> tuple[str, ...]:
        chosen = self.settings.cohorts
        return tuple(self.source.default_cohorts()) if chosen is None else chosen

    @property
    def models(self) -> tuple[str, ...]:
        return DEFAULT_MODELS if self.settings.models is None else self.settings.models

    def locate(self, path: Path) -> Path:
        """Resolve a path from pave.toml, which is relative to the study."""
        return (self.folder / path.expanduser()).resolve()

    def task(self, name: str) -> Task:
        tasks = self.source.tasks()
        if name not in tasks:
            raise PaveError(unknown(f"{self.source.kind} task", name, tasks))
        return tasks[name]

    def cohort(self, text: str) -> CohortKey:
        """Parse a cohort key, and refuse one that the source cannot serve."""
        key = CohortKey.parse(text)
        if not self.task(key.task).timed:
            raise PaveError(f"{text}: {key.task} has no onset time, so it cannot serve a matched cohort.")
        return key

    @property
    def warehouse(self) -> Path:
        return self.folder / "warehouse.duckdb"

    @property
    def report(self) -> Path:
        return self.folder / "report.html"

    @property
    def bookkeeping(self) -> Path:
        return self.folder / ".pave"

    @property
    def dagster_home(self) -> Path:
        return self.folder / ".dagster"

    def cohort_folder(self, key: str) -> Path:
        return self.folder / "cohorts" / key

    def model_folder(self, key: str, name: str) -> Path:
        return self.cohort_folder(key) / "models" / name


def check_model(name: str) -> None:
    if name not in MODELS:
        raise PaveError(unknown("model", name, MODELS))


def protect(folder: Path) -> None:
    """Keep the patient data in `folder` from other users and from git."""
    folder.mkdir(parents=True, exist_ok=True)
    folder.chmod(0o700)
    ignore = folder / ".gitignore"
    if not ignore.exists() or b"*" not in ignore.read_bytes().splitlines():
        with ignore.open("a") as file:
            file.write(f"\n# Patient data stays out of git.\n*\n!{SETTINGS_FILE}\n")
