"""A MEDS data set: an ordinary one, whose codes mark stays and outcomes, or one that `pave export` wrote."""

import json
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from pydantic import Field

from pipelines.errors import PaveError
from pipelines.section import Section
from pipelines.sources.base import Suggestion, Task, WindowTask
from pipelines.sources.files import files_under, not_found, refuse_archive, wrappers
from pipelines.sources.mapped import MappedSource, TaskName

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

    from pipelines.concepts import Concept

EXPORT_FORMAT = 1
MANIFEST = "pave/export.json"
EXPORTED_STAYS = "pave/stays.parquet"
EXPORTED_SAMPLES = "pave/samples.parquet"

MIMIC_ITEMS = """\
# LAB//220045 and MIMIC's other item ids are the built-in variables. As on MIMIC, the mortality tasks then see
# the vital signs, unless [inputs.variables] lists others.
mimic_items = true
"""
SETTINGS = """
[source.codes]  # each stands for that code, and for all that go on from it with //
# admission = ["ICU_ADMISSION"]
# discharge = ["ICU_DISCHARGE"]
# hospital_discharge = ["HOSPITAL_DISCHARGE"]
# death = ["MEDS_DEATH"]
# gender = ["GENDER", "SEX"]

[source.outcomes]  # more tasks, each with the codes that mark its onset
# sepsis = ["SEPSIS//ONSET"]

[source.variables]  # a code = a built-in variable; codes that are not mapped stay variables of their own
# "VITAL//PULSE" = "heart_rate"
"""


def _is_root(folder: Path) -> bool:
    return (folder / "data").is_dir() and not (folder / "data" / "metadata").is_dir()


class Codes(Section):
    admission: tuple[str, ...] = ("ICU_ADMISSION",)
    discharge: tuple[str, ...] = ("ICU_DISCHARGE",)
    hospital_discharge: tuple[str, ...] = ("HOSPITAL_DISCHARGE",)
    birth: tuple[str, ...] = ("MEDS_BIRTH",)
    death: tuple[str, ...] = ("MEDS_DEATH",)
    discharge_dead: tuple[str, ...] = ("HOSPITAL_DISCHARGE//DIED", "HOSPITAL_DISCHARGE//EXPIRED")
    gender: tuple[str, ...] = ("GENDER", "SEX")


class Meds(MappedSource):
    codes: Codes = Codes()
    outcomes: dict[TaskName, tuple[str, ...]] = Field(default_factory=dict)
    mimic_items: bool | None = None
    """Whether codes such as LAB//220045 hold MIMIC's item ids. By default, if the data set calls itself MIMIC."""

    tables: ClassVar[tuple[str, ...]] = ("data",)
    keeps_units_apart: ClassVar[bool] = True

    @property
    def root(self) -> Path:
        """The folder that holds data/, which unpacking may have put a few levels down."""
        return next((folder for folder in wrappers(self.path) if _is_root(folder)), self.path)

    def has_mimic_items(self) -> bool:
        about = self.root / "metadata" / "dataset.json"
        if self.mimic_items is None and about.is_file():
            return bool(re.search(rb'"dataset_name":\s*"MIMIC', about.read_bytes(), re.IGNORECASE))
        return bool(self.mimic_items)

    def manifest(self) -> dict[str, Any] | None:
        """What `pave export` said of the data set, if it wrote it."""
        path = self.root / MANIFEST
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
        vitals_only = self.has_mimic_items()
        return {
            "mortality": Task("mortality", vitals_only=vitals_only),
            "hospital_mortality": Task("hospital_mortality", timed=False, vitals_only=vitals_only),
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
            from pipelines.sources.meds_mimic import looks_like_mimic

            is_mimic = self.has_mimic_items() or looks_like_mimic(self.shards()[0])
            return Suggestion(self.default_cohorts(), MIMIC_ITEMS * is_mimic + SETTINGS)
        return Suggestion(self.default_cohorts(), chosen=manifest["settings"])

    def shards(self) -> list[Path]:
        refuse_archive(self.path)
        folder = self.root / "data"
        shards = files_under(folder, [".parquet"]) if folder.is_dir() else []
        if not shards:
            raise not_found(self.path, "Parquet files under data/, so it is not a MEDS data set")
        return shards

    def files(self) -> list[Path]:
        own = [MANIFEST, EXPORTED_STAYS, EXPORTED_SAMPLES] if self.manifest() else []
        return [*self.shards(), *(self.root / name for name in own)]

    def load(self, connection: "DuckDBPyConnection", concepts: "list[Concept]") -> None:
        from pipelines.sources.meds_reader import load_meds

        load_meds(connection, self, concepts)
