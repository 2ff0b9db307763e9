"""MHEALTH: body-worn motion sensors and ECG during twelve activities."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from pipelines.sources.base import Source, Task, WindowTask
from pipelines.sources.record_files import Record, find_records

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

    from pipelines.concepts import Concept

WINDOW_SECONDS = 2
ACTIVITIES = (
    "standing",
    "sitting",
    "lying down",
    "walking",
    "climbing stairs",
    "bending at the waist",
    "raising the arms",
    "bending the knees",
    "cycling",
    "jogging",
    "running",
    "jumping",
)


class Mhealth(Source):
    tables: ClassVar[tuple[str, ...]] = ("recordings",)

    def tasks(self) -> dict[str, Task]:
        return {}

    def window_tasks(self) -> dict[str, WindowTask]:
        return {"activity": WindowTask("Activity", WINDOW_SECONDS, ACTIVITIES)}

    def default_cohorts(self) -> list[str]:
        return ["activity"]

    def files(self) -> list[Path]:
        return [record.path for record in self._records()]

    def load(self, connection: "DuckDBPyConnection", concepts: "list[Concept]") -> None:
        from pipelines.sources.mhealth_reader import read_log
        from pipelines.sources.recordings import load_recordings

        read = partial(read_log, with_outcomes=self.with_outcomes)
        load_recordings(connection, self._records(), read, "activity", WINDOW_SECONDS)

    def _records(self) -> list[Record]:
        return find_records(self.path, r"mhealth_(subject[0-9]+)\.log", "mHealth_subject1.log")
