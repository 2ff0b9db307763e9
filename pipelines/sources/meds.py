"""A MEDS data set: an ordinary one, whose codes mark stays and outcomes, or one that `pave export` wrote."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from pydantic import Field

from pipelines.errors import PaveError
from pipelines.section import Section
from pipelines.sources.base import Suggestion, Task, WindowTask
from pipelines.sources.mapped import MappedSource, TaskName

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

    from pipelines.concepts import Concept

EXPORT_FORMAT = 1
MANIFEST = "pave/export.json"
EXPORTED_STAYS = "pave/stays.parquet"
EXPORTED_SAMPLES = "pave/samples.parquet"

SETTINGS = """
[source.codes]  # each stands for that code, and for all that go on from it with //
# admission = ["ICU_ADMISSION"]
# discharge = ["ICU_DISCHARGE"]
# hospital_discharge = ["HOSPITAL_DISCHARGE"]
# gender = ["GENDER", "SEX"]

[source.outcomes]  # more tasks, each with the codes that mark its onset
# sepsis = ["DIAGNOSIS//SEPSIS"]

[source.variables]  # a code = a built-in variable; codes that are not mapped stay variables of their own
# "LAB//220045//bpm" = "heart_rate"
"""


class Codes(Section):
    admission: tuple[str, ...] = ("ICU_ADMISSION",)
    discharge: tuple[str, ...] = ("ICU_DISCHARGE",)
    hospital_discharge: tuple[str, ...] = ("HOSPITAL_DISCHARGE",)
    birth: tuple[str, ...] = ("MEDS_BIRTH",)
    death: tuple[str, ...] = ("MEDS_DEATH",)
    gender: tuple[str, ...] = ("GENDER", "SEX")


class Meds(MappedSource):
    codes: Codes = Codes()
    outcomes: dict[TaskName, tuple[str, ...]] = Field(default_factory=dict)

    tables: ClassVar[tuple[str, ...]] = ("data",)

    def manifest(self) -> dict[str, Any] | None:
        """What `pave export` said of the data set, if it wrote it."""
        path = self.path / MANIFEST
        if not path.is_file():
            return None
        try:
            manifest = json.loads(path.read_bytes())
            version = manifest["format"]
        except (ValueError, KeyError, TypeError) as error:
            raise PaveError(f"{path} is damaged. Export the cohort again.") from error
        if version != EXPORT_FORMAT:
            raise PaveError(f"{path} has format {version}, which this release cannot read.")
        return manifest

    def tasks(self) -> dict[str, Task]:
        if manifest := self.manifest():
            return {task: Task("recorded", timed) for task, timed in manifest["tasks"].items()}
        return {
            "mortality": Task("mortality"),
            "hospital_mortality": Task("hospital_mortality", timed=False),
            "sirs": Task("sirs"),
        } | {task: Task("recorded") for task in self.outcomes}

    def window_tasks(self) -> dict[str, WindowTask]:
        declared = (self.manifest() or {}).get("window_tasks", {})
        return {name: WindowTask(**task) for name, task in declared.items()}

    def trusted_hours(self) -> float | None:
        return (self.manifest() or {}).get("landmark_hours")

    def default_cohorts(self) -> list[str]:
        if manifest := self.manifest():
            return [manifest["cohort"]["key"]]
        return [f"{task}-6h" for task in self.outcomes] or ["hospital_mortality-at24h"]

    def suggest(self) -> Suggestion:
        self.files()
        manifest = self.manifest()
        if manifest is None:
            return Suggestion(self.default_cohorts(), SETTINGS)
        return Suggestion(self.default_cohorts(), chosen=manifest["settings"])

    def shards(self) -> list[Path]:
        folder = self.path / "data"
        found = [path for path in folder.rglob("*.parquet") if path.is_file()]
        # Tools leave caches and locks in hidden folders.
        shards = sorted(p for p in found if not any(part[0] == "." for part in p.relative_to(folder).parts))
        if not shards:
            raise PaveError(f"{self.path} is not a MEDS data set: it has no Parquet files under data/.")
        return shards

    def files(self) -> list[Path]:
        own = [MANIFEST, EXPORTED_STAYS, EXPORTED_SAMPLES] if self.manifest() else []
        return [*self.shards(), *(self.path / name for name in own)]

    def load(self, connection: "DuckDBPyConnection", concepts: "list[Concept]") -> None:
        from pipelines.sources.meds_reader import load_meds

        load_meds(connection, self, concepts)
