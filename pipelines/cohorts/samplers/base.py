"""What a sampler decides. Everything after it sees only samples, each with an event stream."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from duckdb import DuckDBPyConnection

from pipelines.checks import check_one_fold
from pipelines.cohorts.attrition import Attrition
from pipelines.cohorts.flags import add_sepsis_flags, apply_code_status, unrecorded_flags
from pipelines.cohorts.folds import deal_folds
from pipelines.cohorts.keys import CohortKey
from pipelines.cohorts.streams import choose_variables
from pipelines.study import Study

STAY_COLUMNS = ("subject_id", "stay_id", "age", "gender", "site", "intime")


class Sampler(ABC):
    def __init__(self, study: Study, key: CohortKey, connection: DuckDBPyConnection) -> None:
        self.study, self.key, self.connection = study, key, connection
        self.stays = connection.sql("FROM stays ORDER BY subject_id, intime, stay_id").pl()
        self.attrition = Attrition()
        self.rng = np.random.default_rng(study.settings.seed)

    @abstractmethod
    def draw(self) -> pl.DataFrame:
        """The candidates: `sample_id`, `label`, `index_time`, `prediction_time` and STAY_COLUMNS."""

    def finish(self, samples: pl.DataFrame) -> pl.DataFrame:
        """Given the candidates that have events, add `set_id`, `group_id` and `fold`: one set a patient."""
        patients = samples.group_by("subject_id").agg(pl.mean("label")).sort("subject_id")
        # Dealt in order of label, so that every fold has its share of each.
        order = np.lexsort((self.rng.random(patients.height), patients["label"].round(6).to_numpy()))
        folds = deal_folds(patients.height, self.study.settings.training.folds, self.rng)
        patients = patients[order].select("subject_id", set_id=pl.int_range(pl.len()), fold=folds)
        return samples.join(patients.with_columns(group_id="set_id"), on="subject_id")

    @property
    def observed_hours(self) -> float:
        return self.key.observed

    def variables(self) -> pl.DataFrame:
        vitals_only = self.key.has_labels and self.study.task(self.key.task).vitals_only
        return choose_variables(self.connection, self.study.settings.inputs, self.key.task, vitals_only)

    def flagged(self, samples: pl.DataFrame, labels: pl.DataFrame) -> pl.DataFrame:
        rule = self.study.task(self.key.task).rule
        samples = apply_code_status(self.connection, samples, rule, self.attrition)
        if rule == "sepsis2":
            return add_sepsis_flags(self.connection, samples, labels, self.study.settings.labels)
        return samples

    def describe(self) -> dict[str, Any]:
        """Its part of cohort.json."""
        return {"classes": ["control", "case"], "not_recorded": unrecorded_flags(self.connection)}

    def size(self, samples: pl.DataFrame) -> str:
        return f"{samples.height:,} from {samples['subject_id'].n_unique():,} patients"

    def check(self, samples: pl.DataFrame) -> dict[str, str | None]:
        return {"one_fold": check_one_fold(samples)}

    def own_tables(self, samples: pl.DataFrame) -> dict[str, pl.DataFrame]:
        """More tables to publish with the cohort, by file name."""
        return {}

    def labels_file(self, suffix: str = "parquet") -> Path:
        return self.study.folder / "labels" / f"{self.key.task}.{suffix}"


def numbered(samples: pl.DataFrame, *more_columns: str) -> pl.DataFrame:
    """Candidates in a fixed order, with their ids and the columns that `draw` promises."""
    return samples.sort("subject_id", "intime", "stay_id", "prediction_time").select(
        pl.int_range(pl.len()).alias("sample_id"), *STAY_COLUMNS, "label", "index_time", "prediction_time",
        *more_columns,
    )  # fmt: skip
