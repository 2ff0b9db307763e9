"""Windows of a recording, each with the target that the source records for it."""

from typing import Any

import polars as pl

from pipelines.checks import check_ahead
from pipelines.cohorts.folds import deal_folds
from pipelines.cohorts.samplers.base import Sampler, numbered
from pipelines.sources.base import WindowTask


class Windows(Sampler):
    @property
    def task(self) -> WindowTask:
        return self.study.source.window_tasks()[self.key.task]

    @property
    def splits_rows(self) -> bool:
        return self.study.settings.sampling.split == "rows"

    @property
    def observed_hours(self) -> float:
        # An event stands at the end of its interval, so one at the window's very start is from before it.
        return (self.task.window_seconds - 1e-3) / 3600

    def draw(self) -> pl.DataFrame:
        targets = self.connection.sql("FROM targets WHERE task = ?", params=[self.key.task]).pl()
        self.attrition.record("Recordings in the source", self.stays)
        self.attrition.record(
            "Has a window with a target", self.stays.join(targets, on="stay_id", how="semi")
        )
        samples = self.stays.join(targets, on="stay_id").with_columns(
            label=pl.col("value").cast(pl.Int32 if self.task.classes else pl.Float64),
            index_time="end_time",
            prediction_time="end_time",
        )
        self.attrition.restart(f"Samples: windows of {self.task.window_seconds:g} s", samples)
        return numbered(samples)

    def finish(self, samples: pl.DataFrame) -> pl.DataFrame:
        samples = super().finish(samples).sort("sample_id")
        if self.splits_rows:
            return samples.with_columns(
                fold=deal_folds(samples.height, self.study.settings.training.folds, self.rng)
            )
        return samples

    def variables(self) -> pl.DataFrame:
        chosen = self.key.task in self.study.settings.inputs.variables
        return super().variables().filter(chosen | ~pl.col("variable").is_in(self.task.hidden_variables))

    def describe(self) -> dict[str, Any]:
        task, split = self.task, self.study.settings.sampling.split
        return {"title": task.title, "unit": task.unit, "classes": task.classes or None, "split": split}

    def size(self, samples: pl.DataFrame) -> str:
        return f"{samples.height:,} from {samples['subject_id'].n_unique():,} subjects"

    def check(self, samples: pl.DataFrame) -> dict[str, str | None]:
        # The split by rows shares subjects on purpose, so that check is not claimed to have passed.
        folds = {} if self.splits_rows else super().check(samples)
        return folds | {"sampled_as_promised": check_ahead(samples, 0)}


SAMPLER = Windows
