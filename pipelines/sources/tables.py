"""A hospital's own export, as CSV, Excel or Parquet: stays, events and outcomes."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from pipelines.errors import PaveError, unknown
from pipelines.section import Section
from pipelines.sources.base import SYNTHETIC_MARKER, Encoding, Suggestion, Task
from pipelines.sources.files import TABLE_LIKE_ENDINGS, files_under, find_table, matches, named_files, without
from pipelines.sources.mapped import MappedSource, TaskName
from pipelines.sources.spelling import DateOrder, DecimalMark, Spelling, TimeUnit, current_spelling

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

    from pipelines.concepts import Concept

# The columns of the stays, of which each rule of death needs one.
DEATH_COLUMNS = {"mortality": {"death_time"}, "hospital_mortality": {"death_time", "died_in_hospital"}}
STAY_ID = ("stay_id", "icustay_id", "icu_stay_id", "encounter_id", "visit_id")


def _listed(values: Any) -> Any:
    return [values] if isinstance(values, dict | str | Path) else values


class Table(Section):
    file: Annotated[tuple[Path, ...], BeforeValidator(_listed)] = ()
    """Files, folders or patterns, relative to the source's folder."""
    columns: dict[str, str] = Field(default_factory=dict)
    """For a column that the pipeline knows, the file's name for it. An empty name says that there is none."""
    ignore: tuple[str, ...] = ()
    """Columns that are not to be read."""
    sheet: str | None = None
    encoding: Encoding | None = None
    date_order: DateOrder | None = None
    decimal_mark: DecimalMark | None = None
    time_unit: TimeUnit | None = None
    """What the numbers in its time columns count, from ICU entry."""

    name: ClassVar[str]
    usual: ClassVar[dict[str, tuple[str, ...]]]
    """Its columns, each with the names that need no mapping."""

    @field_validator("columns")
    @classmethod
    def _are_known(cls, columns: dict[str, str]) -> dict[str, str]:
        for column in sorted(columns.keys() - cls.usual.keys()):
            raise ValueError(unknown("column", column, cls.usual))
        return columns

    @property
    def heading(self) -> str:
        """Where pave.toml holds its settings."""
        return f"[source.{self.name}]"

    def locate(self, folder: Path, ignored: Collection[Path]) -> list[Path]:
        if not self.file:
            try:
                return find_table(folder, self.name, ignored=ignored)
            except PaveError as error:
                raise PaveError(f"{error} Another file can be named under {self.heading}.") from error
        paths = []
        for name in self.file:
            if not (found := named_files(folder, name, ignored)):
                raise PaveError(f"{folder / name}, the file of {self.heading}, does not exist.")
            paths += found
        return list(dict.fromkeys(paths))

    def spelling(self) -> Spelling:
        """Its own settings, over those of the source that is being read."""
        shared = current_spelling()
        own = self.model_dump(
            include={"sheet", "encoding", "date_order", "decimal_mark", "time_unit"}, exclude_none=True
        )
        return replace(shared, shares_encoding=shared.encoding != "utf-8" and not self.encoding, **own)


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
    wide: bool | None = None
    """Whether each variable has a column of its own. By default, if there is none for `variable` or `value`."""
    billing: bool | None = None
    """Whether its rows are billing codes. By default their names, or those of the column and file, tell."""
    delay_hours: float = Field(0, ge=0, le=10_000)
    """How long after its time a row without an `available_time` became known."""

    name: ClassVar[str] = "events"
    usual: ClassVar[dict[str, tuple[str, ...]]] = {
        "stay_id": STAY_ID,
        "time": ("time", "event_time", "chart_time", "timestamp", "datetime"),
        "available_time": ("available_time", "store_time", "result_time"),
        "variable": ("variable", "code", "item", "parameter"),
        "value": ("value", "valuenum", "numeric_value", "result"),
        "unit": ("unit", "units", "valueuom"),
    }

    @property
    def heading(self) -> str:
        return "[[source.events]]"


class OutcomeTable(Table):
    name: ClassVar[str] = "outcomes"
    usual: ClassVar[dict[str, tuple[str, ...]]] = {
        "stay_id": STAY_ID,
        "task": ("task",),
        "outcome": ("outcome", "label"),
        "onset": ("onset", "onset_time", "outcome_time", "time"),
    }


class OwnTask(OutcomeTable):
    """With a `file` of its own, it takes no setting from [source.outcomes]."""

    rule: Literal["recorded", "mortality", "hospital_mortality"] = "recorded"
    timed: bool = True
    named: str | None = None
    """What the file's task column calls it, where the task's own name cannot spell that."""
    unlisted: Literal["negative", "unknown"] | None = None
    """The outcome of a stay with no row. By default negative, unless the file lists negative stays too."""


class Outcomes(OutcomeTable):
    tasks: dict[TaskName, OwnTask] = Field(default_factory=dict)


class Tables(MappedSource):
    stays: Stays = Stays()
    events: Annotated[tuple[Events, ...], BeforeValidator(_listed), Field(min_length=1)] = (Events(),)
    outcomes: Outcomes = Outcomes()
    ignore: tuple[Path, ...] = ()
    """Files, folders or patterns that are not to be read."""

    tables: ClassVar[tuple[str, ...]] = ("stays", "events", "outcomes")

    @model_validator(mode="after")
    def _each_events_file_is_read_once(self) -> Self:
        if len({(table.file, table.sheet) for table in self.events}) < len(self.events):
            raise ValueError("each [[source.events]] needs a file of its own")
        return self

    def tasks(self) -> dict[str, Task]:
        return {"sirs": Task("sirs")} | {
            name: Task(task.rule, task.timed and task.rule != "hospital_mortality", title=task.named)
            for name, task in self.outcomes.tasks.items()
        }

    def default_cohorts(self) -> list[str]:
        tasks = self.tasks()
        return [f"{name}-{'6h' if tasks[name].timed else 'at24h'}" for name in self.outcomes.tasks or tasks]

    def recorded_tasks(self) -> dict[str, OwnTask]:
        """The tasks that are read from a file, each with the settings that apply to it."""
        shared = {name: getattr(self.outcomes, name) for name in self.outcomes.model_fields_set - {"tasks"}}

        def with_shared(task: OwnTask) -> OwnTask:
            own = {name: getattr(task, name) for name in task.model_fields_set}
            merged = {
                "columns": self.outcomes.columns | task.columns,
                "ignore": self.outcomes.ignore + task.ignore,
            }
            return task.model_copy(update=shared | own | merged)

        tasks = self.outcomes.tasks.items()
        return {
            name: task if task.file else with_shared(task) for name, task in tasks if task.rule == "recorded"
        }

    def read_tables(self) -> list[Table]:
        return [self.stays, *self.events, *(self.recorded_tasks().values() if self.with_outcomes else ())]

    def tables_by_file(self) -> dict[Path, list[Table]]:
        """Of all that pave.toml describes, with the outcomes even where they are not needed."""
        found: dict[Path, list[Table]] = {}
        for table in (self.stays, *self.events, *(self.recorded_tasks().values() or [self.outcomes])):
            with suppress(PaveError):
                for path in self.locate(table):
                    found.setdefault(path.resolve(), []).append(table)
        return found

    def locate(self, table: Table) -> list[Path]:
        return table.locate(self.path, self._ignored())

    def undecided_files(self) -> list[Path]:
        """The table-like files in the folder that pave.toml neither reads nor ignores."""
        read = list(self.tables_by_file())
        # Where a file is read, its gzipped twin has been compared with it.
        twins = [path.with_name(f"{path.name}.gz") for path in read]
        decided = [*read, *twins, *self._ignored()]
        found = without(decided, files_under(self.path, TABLE_LIKE_ENDINGS))
        return [path for path in found if path.name != SYNTHETIC_MARKER]

    def _ignored(self) -> list[Path]:
        return [path for name in self.ignore for path in matches(self.path, name)]

    def files(self) -> list[Path]:
        """With any undecided one that stops a run, so that its arrival does not go unnoticed."""
        paths = [path for table in self.read_tables() for path in self.locate(table)]
        if undecided := self.undecided_files():
            from pipelines.sources.tables_unused_files import doubts_about

            paths += doubts_about(self, undecided)
        return list(dict.fromkeys(paths))

    def present_files(self) -> list[Path]:
        return [*super().present_files(), *self.tables_by_file()]

    def chart_file(self) -> Path:
        return self.locate(self.events[0])[0]

    def suggest(self) -> Suggestion:
        # By name, so that what only `pave init` runs is no part of the warehouse's fingerprint.
        return import_module("pipelines.sources.tables_suggestion").suggest(self)

    def load(self, connection: "DuckDBPyConnection", concepts: "list[Concept]") -> None:
        from pipelines.sources.tables_reader import load_tables

        load_tables(connection, self, concepts)
