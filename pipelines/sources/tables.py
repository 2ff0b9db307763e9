"""A hospital's own export, as CSV or Parquet: stays, long-format events and outcomes."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from pipelines.errors import PaveError, unknown
from pipelines.section import Section
from pipelines.sources.base import Suggestion, Task
from pipelines.sources.files import find_table
from pipelines.sources.mapped import MappedSource, TaskName

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

    from pipelines.concepts import Concept

ENDINGS = (".csv", ".parquet", ".tsv")
STAY_ID = ("stay_id", "icustay_id", "icu_stay_id", "encounter_id", "visit_id")


class Table(Section):
    file: Path | None = None
    """Relative to the source's folder."""
    columns: dict[str, str] = Field(default_factory=dict)
    """For a column that the pipeline knows, the file's name for it. An empty name says that there is none."""

    name: ClassVar[str]
    usual: ClassVar[dict[str, tuple[str, ...]]]
    """Its columns, each with the names that need no mapping."""

    @field_validator("columns")
    @classmethod
    def _are_known(cls, columns: dict[str, str]) -> dict[str, str]:
        for column in sorted(columns.keys() - cls.usual.keys()):
            raise ValueError(unknown("column", column, cls.usual))
        return columns

    def locate(self, folder: Path) -> Path:
        if self.file is None:
            try:
                return find_table(folder, self.name, ENDINGS)
            except PaveError as error:
                raise PaveError(f"{error} Another file can be named under [source.{self.name}].") from error
        path = folder / self.file.expanduser()
        if not path.is_file():
            raise PaveError(f"{path}, the file of [source.{self.name}], does not exist.")
        return path


class Stays(Table):
    extra: tuple[str, ...] = ()
    """More columns to keep, as text, for matching on."""

    name: ClassVar[str] = "stays"
    usual: ClassVar[dict[str, tuple[str, ...]]] = {
        "stay_id": STAY_ID,
        "subject_id": ("subject_id", "patient_id", "person_id", "mrn"),
        "intime": ("intime", "icu_intime", "admission_time", "admit_time", "start_time"),
        "outtime": ("outtime", "icu_outtime", "discharge_time", "end_time"),
        "age": ("age",),
        "birth_date": ("birth_date", "date_of_birth", "dob"),
        "gender": ("gender", "sex"),
        "site": ("site", "hospital", "hospital_id"),
        "death_time": ("death_time", "time_of_death"),
        "died_in_hospital": ("died_in_hospital", "hospital_expire_flag", "in_hospital_death"),
    }


class Events(Table):
    name: ClassVar[str] = "events"
    usual: ClassVar[dict[str, tuple[str, ...]]] = {
        "stay_id": STAY_ID,
        "time": ("time", "event_time", "chart_time", "timestamp", "datetime"),
        "available_time": ("available_time", "store_time", "result_time"),
        "variable": ("variable", "code", "item", "parameter"),
        "value": ("value", "valuenum", "numeric_value", "result"),
        "unit": ("unit", "units", "valueuom"),
    }


class OutcomeTable(Table):
    name: ClassVar[str] = "outcomes"
    usual: ClassVar[dict[str, tuple[str, ...]]] = {
        "stay_id": STAY_ID,
        "task": ("task",),
        "outcome": ("outcome", "label"),
        "onset": ("onset", "onset_time", "outcome_time", "time"),
    }


class OwnTask(OutcomeTable):
    """Its `file` and `columns` replace those of [source.outcomes]."""

    rule: Literal["recorded", "mortality", "hospital_mortality"] = "recorded"
    timed: bool = True
    unlisted: Literal["negative", "unknown"] | None = None
    """The outcome of a stay with no row. By default negative, unless the file lists negative stays too."""


class Outcomes(OutcomeTable):
    tasks: dict[TaskName, OwnTask] = Field(default_factory=dict)


def _listed(tables: Any) -> Any:
    return [tables] if isinstance(tables, dict) else tables


class Tables(MappedSource):
    stays: Stays = Stays()
    events: Annotated[tuple[Events, ...], BeforeValidator(_listed), Field(min_length=1)] = (Events(),)
    outcomes: Outcomes = Outcomes()

    tables: ClassVar[tuple[str, ...]] = ("stays", "events", "outcomes")

    @model_validator(mode="after")
    def _each_events_file_is_read_once(self) -> Self:
        if len({table.file for table in self.events}) < len(self.events):
            raise ValueError("each [[source.events]] needs a file of its own")
        return self

    def tasks(self) -> dict[str, Task]:
        return {"sirs": Task("sirs")} | {
            name: Task(task.rule, task.timed and task.rule != "hospital_mortality")
            for name, task in self.outcomes.tasks.items()
        }

    def default_cohorts(self) -> list[str]:
        tasks = self.tasks()
        return [f"{name}-{'6h' if tasks[name].timed else 'at24h'}" for name in self.outcomes.tasks or tasks]

    def recorded_tasks(self) -> dict[str, OwnTask]:
        """The tasks that are read from a file, each with the file and columns that apply to it."""
        shared = self.outcomes
        return {
            name: task
            if task.file
            else task.model_copy(update={"file": shared.file, "columns": shared.columns | task.columns})
            for name, task in shared.tasks.items()
            if task.rule == "recorded" and self.with_outcomes
        }

    def files(self) -> list[Path]:
        tables = (self.stays, *self.events, *self.recorded_tasks().values())
        return list(dict.fromkeys(table.locate(self.path) for table in tables))

    def suggest(self) -> Suggestion:
        # By name, so that what only `pave init` runs is no part of the warehouse's fingerprint.
        return import_module("pipelines.sources.tables_suggestion").suggest(self)

    def load(self, connection: "DuckDBPyConnection", concepts: "list[Concept]") -> None:
        from pipelines.sources.tables_reader import load_tables

        load_tables(connection, self, concepts)
