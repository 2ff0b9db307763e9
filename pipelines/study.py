"""A study: a folder with its pave.toml, everything built from it, and its Dagster history."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pave_model.registry import MODELS
from pipelines.cohorts.keys import CohortKey, malformed
from pipelines.errors import PaveError, unknown
from pipelines.settings import Settings, read_settings
from pipelines.sources.base import Source, Task
from pipelines.sources.files import SETTINGS_FILE
from pipelines.sources.read_only import SourceFiles

RISK_MODELS = ("pave", "pave_plus", "lightgbm")
MONITORING_MODELS = ("ann", "bilstm_attention", "lightgbm")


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
            keys = [study.cohort(text) for text in study.cohorts]
            for key in keys:
                study.models(key)
            for name, own in study.settings.model.items():
                check_model(name)
                read = MODELS[name].defaults
                for setting in sorted(own.model_fields_set - read.keys()):
                    has = f"Its settings are {', '.join(read)}." if read else "It has none to set."
                    raise PaveError(f"model.{name}: {name} does not read {setting}. {has}")
            tasks = {*study.source.tasks(), *study.source.window_tasks(), *(key.task for key in keys)}
            for task in study.settings.inputs.variables.keys() - tasks:
                raise PaveError(f"inputs.variables: {unknown('task', task, tasks)}")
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

    def source_files(self, *others: Source) -> SourceFiles:
        """What no command may write over: the files of its source, and of these others."""
        files = [path for source in (self.source, *others) for path in source.present_files()]
        return SourceFiles([*files, *filter(None, [self.concepts_file])])

    @property
    def cohorts(self) -> tuple[str, ...]:
        chosen = self.settings.cohorts
        return tuple(self.source.default_cohorts()) if chosen is None else chosen

    def models(self, key: CohortKey, names: Sequence[str] = ()) -> list[str]:
        """Those of `names`, or else of the study's models, that can predict this cohort's target."""
        target = self.target(key)
        chosen = names or self.settings.models
        if chosen is None:
            chosen = RISK_MODELS if target == "binary" else MONITORING_MODELS
        for name in chosen:
            check_model(name)
        able = [name for name, model in MODELS.items() if target in model.targets]
        if chosen and not set(chosen) & set(able):
            raise PaveError(f"{key.text} has a {target} target, for which the models are {', '.join(able)}.")
        return [name for name in chosen if name in able]

    def target(self, key: CohortKey) -> str:
        if key.has_labels:
            return "binary"
        is_classes = key.sampler == "windows" and self.source.window_tasks()[key.task].classes
        return "multiclass" if is_classes else "regression"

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
        windows, trusted = self.source.window_tasks(), self.source.trusted_hours()
        if windows and text not in windows:
            raise PaveError(unknown(f"{self.source.kind} cohort", text, windows))
        if key.sampler == "windows" and not windows:
            raise malformed(text)
        if key.has_labels and not self.task(key.task).timed and (key.sampler == "matched" or key.horizon):
            raise PaveError(
                f"{text}: {key.task} has no onset time in a {self.source.kind} source, so it serves only "
                f"landmark cohorts without a horizon, such as {key.task}-at{min(trusted or 48, 48):g}h."
            )
        if key.sampler == "landmark" and trusted is not None and key.hours > trusted:
            raise PaveError(
                f"{text}: a {self.source.kind} source tells who is still in the ICU only for the first "
                f"{trusted:g} h, so a landmark cannot be later."
            )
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
