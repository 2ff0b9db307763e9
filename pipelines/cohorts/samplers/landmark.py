"""Everyone still at risk a fixed time after ICU entry, unmatched."""

from datetime import timedelta

import polars as pl

from pipelines.checks import check_at_risk
from pipelines.cohorts.attrition import Attrition
from pipelines.cohorts.samplers.base import Sampler, numbered
from pipelines.cohorts.times import LAST_MOMENT, LATEST_ONSET
from pipelines.files import read_table


class Landmark(Sampler):
    def draw(self) -> pl.DataFrame:
        key, task = self.key, self.study.task(self.key.task)
        self.labels = read_table(self.labels_file())
        self.attrition = Attrition.read(self.labels_file("attrition.csv"))
        landmark, onset = pl.col("intime") + timedelta(hours=key.hours), pl.col("onset")
        label = pl.col("outcome")
        if key.horizon:
            label &= (onset <= landmark + timedelta(hours=key.horizon)).fill_null(False)
        samples = (
            self.stays.join(
                self.labels.select("stay_id", "outcome", "onset", onset_latest=LATEST_ONSET), on="stay_id"
            )
            .sort("subject_id", "intime", "stay_id")
            .with_columns(label=label.cast(pl.Int32), index_time=landmark, prediction_time=landmark)
        )
        # Only a task that has no onsets at all can do without one: a death leaves no stay at risk anyway.
        later_onset = (pl.col("onset_latest") > landmark).fill_null(not task.timed)
        rules = {
            f"Alive and in the ICU at {key.hours} h": landmark <= LAST_MOMENT,
            f"Known to be free of the outcome at {key.hours} h": ~pl.col("outcome") | later_onset,
            "The patient's first such stay": pl.col("subject_id").is_first_distinct(),
        }
        for step, keep in rules.items():
            samples = self.attrition.record(step, samples.filter(keep))
        if unsure := samples.filter(onset <= landmark).height:
            step = f"Kept as cases: {unsure:,} whose onset has only a date, that of the landmark"
            self.attrition.record(step, samples)
        return self.flagged(numbered(samples), self.labels)

    def size(self, samples: pl.DataFrame) -> str:
        return f"{samples.height:,} with {samples['label'].sum():,} cases"

    def check(self, samples: pl.DataFrame) -> dict[str, str | None]:
        return super().check(samples) | {
            "sampled_as_promised": check_at_risk(samples, self.stays, self.labels)
        }


SAMPLER = Landmark
