"""PPG-DaLiA: a wrist and a chest device in daily life, with the heart rate taken from the ECG."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from pipelines.sources.base import Source, Task, WindowTask
from pipelines.sources.record_files import Record, find_records

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

    from pipelines.concepts import Concept

WINDOW_SECONDS = 8


class PpgDalia(Source):
    tables: ClassVar[tuple[str, ...]] = ("recordings",)

    def tasks(self) -> dict[str, Task]:
        return {}

    def window_tasks(self) -> dict[str, WindowTask]:
        ecg = ("chest_ecg_mean", "chest_ecg_sd")
        return {"heart_rate": WindowTask("Heart rate", WINDOW_SECONDS, unit="/min", hidden_variables=ecg)}

    def default_cohorts(self) -> list[str]:
        return ["heart_rate"]

    def files(self) -> list[Path]:
        return [record.path for record in self._records()]

    def load(self, connection: "DuckDBPyConnection", concepts: "list[Concept]") -> None:
        from pipelines.sources.ppg_dalia_reader import read_subject
        from pipelines.sources.recordings import load_recordings

        read = partial(read_subject, with_outcomes=self.with_outcomes)
        load_recordings(connection, self._records(), read, "heart_rate", WINDOW_SECONDS)

    def _records(self) -> list[Record]:
        return find_records(self.path, r"(s[0-9]+)\.pkl", "S1/S1.pkl")
