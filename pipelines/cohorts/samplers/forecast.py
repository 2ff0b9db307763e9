"""A variable's value some hours ahead, from the stream so far."""

from datetime import timedelta
from typing import Any

import polars as pl

from pipelines.checks import check_ahead
from pipelines.cohorts.samplers.base import Sampler, numbered
from pipelines.database import run_sql
from pipelines.errors import RefusedError, unknown
from pipelines.resources import sql_text
from pipelines.warehouse.needs import require_recorded


class Forecast(Sampler):
    def draw(self) -> pl.DataFrame:
        key, settings, attrition = self.key, self.study.settings, self.attrition
        require_recorded(self.connection, key.task, "charts")
        variables = self.connection.sql("SELECT variable, title, unit FROM variables").pl()
        if key.task not in variables["variable"]:
            raise RefusedError(f"{key.text}: {unknown('variable', key.task, variables['variable'])}")
        self.about = variables.filter(variable=key.task).drop("variable").row(0, named=True)

        run_sql(self.connection, "labels/eligibility.sql", min_age=settings.labels.min_age)
        eligibility = self.connection.sql("FROM eligibility").pl()
        stays = attrition.record_eligibility(self.stays.join(eligibility, on="stay_id"))

        parameters = {
            "variable": key.task,
            "ahead": timedelta(hours=key.hours),
            "history": timedelta(hours=settings.matching.min_history_hours),
            "observed": timedelta(hours=key.observed),
            "seed": settings.seed,
            "per_stay": settings.sampling.forecasts_per_stay,
        }
        targets = self.connection.sql(sql_text("cohorts/forecast_targets.sql"), params=parameters).pl()
        attrition.record(
            "Has a value to forecast, and an earlier one", stays.join(targets, on="stay_id", how="semi")
        )
        samples = numbered(stays.join(targets, on="stay_id"), "last_value")
        attrition.restart(f"Samples: up to {settings.sampling.forecasts_per_stay} from each stay", samples)
        return samples

    def describe(self) -> dict[str, Any]:
        return self.about

    def check(self, samples: pl.DataFrame) -> dict[str, str | None]:
        return super().check(samples) | {"sampled_as_promised": check_ahead(samples, self.key.hours)}


SAMPLER = Forecast
