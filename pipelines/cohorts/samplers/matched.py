"""One window of a task's matched sets."""

from datetime import timedelta
from itertools import pairwise

import polars as pl

from pipelines.checks import check_matched
from pipelines.cohorts.attrition import Attrition
from pipelines.cohorts.samplers.base import Sampler
from pipelines.cohorts.times import hours_to
from pipelines.files import read_table

ONSET_BINS = (0, 6, 12, 24, 48, 96, 168)


class Matched(Sampler):
    def draw(self) -> pl.DataFrame:
        key, history = self.key, self.study.settings.matching.min_history_hours
        self.labels = read_table(self.labels_file())
        self.sets = read_table(self.study.folder / "sets" / f"{key.task}.parquet")
        self.attrition = Attrition.read(self.study.folder / "sets" / f"{key.task}.attrition.csv")
        samples = self.sets.with_columns(prediction_time=pl.col("index_time") - timedelta(hours=key.hours))
        samples = self.attrition.record(
            f"At least {history:g} h in the ICU before the {key.hours} h hold-off",
            samples.filter(pl.col("prediction_time") >= pl.col("intime") + timedelta(hours=history)),
        )
        return self.flagged(samples, self.labels)

    def finish(self, samples: pl.DataFrame) -> pl.DataFrame:
        has_case = pl.col("label").sum().over("set_id") == 1
        controls = (pl.col("label") == 0).sum().over("set_id")
        whole = samples.filter(has_case, controls >= self.study.settings.matching.min_controls)
        return self.attrition.record("Set still has its case and enough controls", whole)

    def size(self, samples: pl.DataFrame) -> str:
        return f"{samples.height:,} in {samples['set_id'].n_unique():,} sets"

    def check(self, samples: pl.DataFrame) -> dict[str, str | None]:
        problem = check_matched(samples, self.stays, self.labels, self.study.settings.matching)
        return super().check(samples) | {"sampled_as_promised": problem}

    def own_tables(self, samples: pl.DataFrame) -> dict[str, pl.DataFrame]:
        return {"retention.csv": retention(self.stays, self.labels, self.sets, samples)}


def retention(
    stays: pl.DataFrame, labels: pl.DataFrame, sets: pl.DataFrame, samples: pl.DataFrame
) -> pl.DataFrame:
    """How many of the stays with the outcome were matched, and how many kept, by hours from entry to onset."""
    cases = (
        labels.filter("outcome")
        .select("stay_id", "onset")
        .join(stays.select("stay_id", "intime"), on="stay_id")
        .select(
            hours=hours_to("onset"),
            matched=pl.col("stay_id").is_in(sets.filter(label=1)["stay_id"].implode()),
            kept=pl.col("stay_id").is_in(samples.filter(label=1)["stay_id"].implode()),
        )
    )
    bins = {
        f"{start} to {end} h": pl.col("hours").clip(0).is_between(start, end, closed="left")
        for start, end in pairwise(ONSET_BINS)
    }
    bins[f"{ONSET_BINS[-1]} h or more"] = pl.col("hours") >= ONSET_BINS[-1]
    bins["All"] = pl.lit(True)
    return pl.concat(
        cases.filter(within).select(pl.len().alias("cases"), pl.sum("matched", "kept"), onset=pl.lit(name))
        for name, within in bins.items()
    ).select(
        "onset", "cases", "matched", "kept", share_kept=(pl.col("kept") / pl.col("cases")).fill_nan(None)
    )


SAMPLER = Matched
