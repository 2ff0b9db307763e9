"""The PhysioNet/CinC Challenge 2019: hourly rows from two hospitals, labelled for Sepsis-3."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from pipelines.sources.base import Source, Task
from pipelines.sources.files import mention_unread
from pipelines.sources.record_files import Record, find_records, published_name, telling_names

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

    from pipelines.concepts import Concept


class Physionet2019(Source):
    tables: ClassVar[tuple[str, ...]] = ("records",)

    def tasks(self) -> dict[str, Task]:
        return {"sepsis3": Task("sepsis3"), "sirs": Task("sirs")}

    def trusted_hours(self) -> float:
        # After this, a record that goes on is nearly always a septic one.
        return 48

    def default_cohorts(self) -> list[str]:
        return ["sepsis3-6h"]

    def files(self) -> list[Path]:
        return [record.path for record in self._records()]

    def load(self, connection: "DuckDBPyConnection", concepts: "list[Concept]") -> None:
        from pipelines.sources.physionet_reader import load_2019

        records = self._records()
        mention_unread(self.path)
        load_2019(connection, records, _hospitals(records), self.with_outcomes)

    def _records(self) -> list[Record]:
        return find_records(self.path, r"(.+)\.psv", "training_setA/p000001.psv")


def _hospitals(records: list[Record]) -> list[str]:
    """By the published folder's name. Where that is lost, as hospital A's zip file loses it, by the published ids."""
    names = telling_names(records)
    published = {folder: published_name(folder, r"training_set([a-z])\b.*") for folder in names}
    alone = len(set(names.values())) == 1

    def hospital(record: Record) -> str:
        if found := published[record.folder]:
            return found[1].upper()
        number = re.fullmatch(r"p([01])\d{5}", record.stay_id)
        is_nameless = alone or record.folder.name.lower() == "training"
        return "AB"[int(number[1])] if number and is_nameless else names[record.folder]

    return list(map(hospital, records))
