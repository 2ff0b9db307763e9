"""One stay under one model: its sample, and every explanation of it, by a round that was not trained on it."""

import shlex
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from pave_model.data import Dataset
from pave_model.explain.held_out import HeldOut
from pave_model.explain.shapley import held_out_values
from pave_model.explain.shapley_tables import importance_table
from pave_model.interface import EventModel, PatternModel
from pave_model.patterns import sample_patterns
from pave_model.registry import MODELS
from pave_model.rounds import Round
from pipelines.errors import PaveError
from pipelines.planning.planner import Planner
from pipelines.planning.step import Step
from pipelines.report.blocks import Row
from pipelines.report.results import Results
from pipelines.study import Study, check_model

GROUP_SAMPLES = 40
MARKED_PATTERNS = 4
EVENT_MODELS = [name for name, model in MODELS.items() if "events" in model.explains]


@dataclass(frozen=True)
class ExplainedStay:
    cohort: Results
    model: str
    held_out: HeldOut
    samples: pl.DataFrame
    """The stay's tested samples in order of time, with each one's `row` in the cohort."""
    sample: Row
    """The one that is explained."""

    @classmethod
    def open(
        cls, study: Study, key: str, model: str, stay: str, sample_id: int | None = None
    ) -> "ExplainedStay":
        cohort = _fresh_results(study, key, model)
        samples = cohort.samples.with_row_index("row").filter(pl.col("stay_id") == stay)
        if samples.is_empty():
            raise PaveError(
                f"Stay {stay!r} is not in {key}. "
                f"The stay_id column of cohorts/{key}/samples.parquet lists those that are."
            )
        data = Dataset.read(study.cohort_folder(key))
        held_out = HeldOut.load(study.model_folder(key, model), data, study.settings.training.device)
        samples = samples.filter(held_out.tested[:, samples["row"].to_numpy()].any(0).tolist())
        if samples.is_empty():
            raise PaveError(
                f"Every saved round of {model} learnt from stay {stay!r}, so none can explain it fairly. "
                "Remove `rounds` from pave.toml, so that each fold is tested, and run the study again."
            )
        samples = samples.sort("prediction_time", "sample_id")
        chosen = (
            samples if sample_id is None else samples.filter(pl.col("sample_id").cast(str) == str(sample_id))
        )
        if chosen.is_empty():
            ids = ", ".join(map(str, samples["sample_id"][:20])) + ", ..." * (samples.height > 20)
            raise PaveError(f"Stay {stay!r} has no tested sample {sample_id}. Its samples are {ids}.")
        return cls(cohort, model, held_out, samples, chosen.row(-1, named=True))

    @cached_property
    def _tested(self) -> tuple[Round, Dataset]:
        return next(self.held_out.by_round(np.array([self.sample["row"]])))

    @property
    def round(self) -> Round:
        return self._tested[0]

    @property
    def data(self) -> Dataset:
        return self._tested[1]

    @cached_property
    def scores(self) -> np.ndarray:
        """One score, or one for each class."""
        return self.round.model.predict(self.data).reshape(-1)

    @property
    def predicted_class(self) -> str | None:
        return str(self.data.classes[self.scores.argmax()]) if self.cohort.target == "multiclass" else None

    @cached_property
    def shapley(self) -> pl.DataFrame:
        """Largest first; of the predicted class where there are several."""
        values = held_out_values(
            self.held_out, np.array([self.sample["row"]]), self.cohort.study.settings.seed
        )
        table = pl.DataFrame(values).filter(pl.col("class").eq_missing(self.predicted_class))
        table = table.with_columns(title=self.cohort.variable_title())
        return table.sort(-pl.col("value").abs(), "variable")

    def events(self, data: Dataset | None = None) -> pl.DataFrame:
        """The sample's events, or those of it in `data`, with `hours` counted from the prediction."""
        data = self.data if data is None else data
        times = pl.Series(data.time).cast(pl.Datetime("us"))
        return pl.DataFrame(
            {
                "variable": pl.Series(data.variables, dtype=pl.String).gather(data.variable),
                "hours": (times - self.sample["prediction_time"]).dt.total_microseconds() / 3.6e9,
                "value": pl.Series(data.value, dtype=pl.Float64).fill_nan(None),
            }
        )

    @cached_property
    def patterns(self) -> pl.DataFrame | None:
        """By falling effect, with the demographics. Those that raise the score most have a `letter`."""
        model = self.round.model
        if not isinstance(model, PatternModel):
            return None
        table = pl.DataFrame(sample_patterns(model, self.data)).sort(-pl.col("effect"), "pattern")
        raises = pl.col("first_variable").is_not_null() & (pl.col("effect") > 0)
        letters = dict(enumerate("ABCD"[:MARKED_PATTERNS], 1))
        return table.with_columns(
            letter=pl.when(raises).then(raises.cum_sum().replace_strict(letters, default=None))
        )

    @cached_property
    def pattern_events(self) -> pl.DataFrame:
        """The events behind each lettered pattern."""
        model, parts = self.round.model, [self.events().clear().with_columns(letter=pl.lit(""))]
        if isinstance(model, PatternModel) and self.patterns is not None:
            events, (positions, findings) = (
                self.events(model.known(self.data)),
                model.event_findings(self.data),
            )
            for row in self.patterns.drop_nulls("letter").iter_rows(named=True):
                own = [row[name] for name in ("first_finding", "second_finding") if row[name] is not None]
                members = events[np.unique(positions[np.isin(findings, own)])]
                parts.append(members.with_columns(letter=pl.lit(row["letter"])))
        return pl.concat(parts)

    @cached_property
    def event_contributions(self) -> tuple[float, pl.DataFrame] | None:
        """RETAIN's score and each event's `effect` on it, largest first, if it is fresh and tested this sample."""
        study, rows = self.cohort.study, np.array([self.sample["row"]])
        for name in set(EVENT_MODELS) & set(self.cohort.models()):
            held_out = self.held_out
            if name != self.model:
                folder = study.model_folder(self.cohort.name, name)
                held_out = HeldOut.load(folder, held_out.data, study.settings.training.device)
            model = next(held_out.by_round(rows))[0].model
            if held_out.tested[:, rows].any() and isinstance(model, EventModel):
                events = self.events(model.known(self.data)).with_columns(
                    effect=model.event_contributions(self.data)
                )
                return float(model.predict(self.data)[0]), events.sort(-pl.col("effect"), maintain_order=True)
        return None

    def group_importance(self) -> pl.DataFrame:
        """Mean absolute Shapley values over a seeded choice of the stay's samples."""
        settings = self.cohort.study.settings
        count = min(GROUP_SAMPLES, settings.evaluation.shapley_samples)
        rows = self.held_out.choose(count, settings.seed, among=self.samples["row"].to_numpy())
        table = importance_table(
            held_out_values(self.held_out, rows, settings.seed), self.held_out.data, None
        )
        kept = pl.DataFrame(table).filter(pl.col("group") == "all", pl.col("measured") > 0)
        return kept.with_columns(title=self.cohort.variable_title())

    def group_predictions(self) -> pl.DataFrame:
        """The stay's samples, each with the `prediction` of a round that tested it."""
        parts = []
        for each, data in self.held_out.by_round(self.samples["row"].to_numpy()):
            scores = each.model.predict(data)
            prediction = scores.argmax(1) if self.cohort.target == "multiclass" else scores
            parts.append(pl.DataFrame({"sample_id": data.sample_id, "prediction": prediction}))
        return self.samples.join(pl.concat(parts), on="sample_id", maintain_order="left")


def _fresh_results(study: Study, key: str, model: str) -> Results:
    check_model(model)
    study.models(study.cohort(key), [model])
    planner = Planner(study)
    state = planner.state(Step("trained_model", (key, model)))
    if state.kind == "refused":
        raise PaveError(state.reason)
    if state.kind != "fresh":
        command = shlex.join(["pave", "run", str(study.folder), "--cohort", key, "--model", model])
        raise PaveError(f"{model} on {key} is {state.kind} ({state.reason}). Run: {command}")
    steps = [
        Step("pattern_contributions", (key, model)),
        *(Step("trained_model", (key, n)) for n in EVENT_MODELS),
    ]
    return Results(study, key, {step for step in steps if planner.extra_state(step).kind == "fresh"})
