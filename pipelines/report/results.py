"""A cohort's published results, read only where they are fresh, and their plain names."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from pave_model.files import read_document
from pave_model.metrics import MAIN_METRICS
from pave_model.registry import MODELS
from pipelines.cohorts.keys import CohortKey
from pipelines.evaluation.shortcut_names import TITLES as SHORTCUTS
from pipelines.files import read_table
from pipelines.labels.rules import RULES
from pipelines.planning.step import Step
from pipelines.report.blocks import Row
from pipelines.report.charts import Styles, styles_of
from pipelines.study import MONITORING_MODELS, RISK_MODELS, Study

SMALLEST_GROUP = 5
"""A mean or quartile of fewer patients than this stays out of the report."""
WITHHELD = f"Figures that describe fewer than {SMALLEST_GROUP} patients are withheld."
DRAWN_MODELS = 3

SYNTHETIC = "Synthetic data: these patients were generated, so nothing here is evidence about real ones."
MODEL_TITLES = {name: model.title for name, model in MODELS.items()} | SHORTCUTS
METRIC_TITLES = {
    "auroc": "AUROC",
    "auprc": "AUPRC",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "brier": "Brier score",
    "calibration_slope": "Calibration slope",
    "mae": "Mean absolute error",
    "mse": "Mean squared error",
    "balanced_accuracy": "Balanced accuracy",
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
}
_SCALES = {"binary": "log-odds", "multiclass": "logits"}


def model_title(column: str = "model") -> pl.Expr:
    return pl.col(column).replace(MODEL_TITLES)


def withhold(table: pl.DataFrame, patients: pl.Expr, columns: Iterable[str]) -> pl.DataFrame:
    """Blank these columns in the rows that describe too few patients."""
    is_safe = (patients >= SMALLEST_GROUP) | (patients == 0)
    return table.with_columns(pl.when(is_safe).then(pl.col(name)).alias(name) for name in columns)


def plain(name: str) -> str:
    words = name.replace("_", " ")
    return words[:1].upper() + words[1:]


def _leads_with_normal(pattern: Row) -> bool:
    return pattern["first_range"] == "normal" and pattern["second_range"] is not None


@dataclass(frozen=True)
class Results:
    study: Study
    name: str
    fresh: Collection[Step]

    @cached_property
    def key(self) -> CohortKey:
        return CohortKey.parse(self.name)

    @cached_property
    def about(self) -> dict[str, Any]:
        """Its cohort.json."""
        return read_document(self.study.cohort_folder(self.name) / "cohort.json")

    @cached_property
    def samples(self) -> pl.DataFrame:
        return read_table(self.study.cohort_folder(self.name) / "samples.parquet")

    @cached_property
    def tested(self) -> pl.DataFrame:
        """The samples in a test fold: all of them, unless only some rounds were run."""
        for model in self.models()[:1]:
            predictions = self.model_table(model, "predictions")
            return self.samples.join(predictions, on="sample_id", how="semi")
        return self.samples

    def table(self, asset: str, file: str) -> pl.DataFrame | None:
        """One of the cohort's files, unless its step is not fresh, or wrote no such file or no rows."""
        path = self.study.cohort_folder(self.name) / file
        if Step(asset, (self.name,)) not in self.fresh or not path.exists():
            return None
        table = read_table(path)
        return table if table.height else None

    def evaluation(self, name: str) -> pl.DataFrame | None:
        return self.table("evaluation", f"evaluation/{name}.parquet")

    def models(self, asset: str = "trained_model") -> list[str]:
        """The models for which this asset is fresh, in the registry's order: never by their results."""
        return [name for name in MODELS if Step(asset, (self.name, name)) in self.fresh]

    @cached_property
    def drawn(self) -> list[str]:
        """The models that get charts of their own: the default ones first, whatever their results."""
        usual = (*RISK_MODELS, *MONITORING_MODELS)
        places = {name: usual.index(name) if name in usual else len(usual) for name in self.models()}
        return sorted(places, key=places.__getitem__)[:DRAWN_MODELS]

    def model_table(self, model: str, name: str) -> pl.DataFrame:
        return read_table(self.study.model_folder(self.name, model) / f"{name}.parquet")

    @property
    def target(self) -> str:
        return str(self.about["target"])

    @property
    def metric(self) -> str:
        return MAIN_METRICS[self.target][0]

    @property
    def unit(self) -> str:
        """Of the model's output, which explanations add up to."""
        return (self.about.get("unit") or "units") if self.target == "regression" else _SCALES[self.target]

    @property
    def metric_title(self) -> str:
        return METRIC_TITLES[self.metric] + (f" ({self.unit})" if self.target == "regression" else "")

    @property
    def splits_rows(self) -> bool:
        return self.about.get("split") == "rows"

    @property
    def outcome(self) -> str:
        if not self.key.has_labels:
            return str(self.about.get("title") or plain(self.key.task))
        task = self.study.task(self.key.task)
        return task.title or (plain(self.key.task) if task.rule == "recorded" else RULES[task.rule].title)

    @property
    def timing(self) -> str:
        key = self.key
        if key.sampler == "windows":
            return (
                f"from {self.about['window_hours'] * 3600:.0f} s of signals"
                + ", split by rows" * self.splits_rows
            )
        words = f"judged {key.hours} h after entry" if key.sampler == "landmark" else f"{key.hours} h ahead"
        words += f", within {key.horizon} h" if key.horizon else ""
        return words + (f", from {key.observed} h of data" if "-obs" in key.text else "")

    @property
    def title(self) -> str:
        return f"{self.outcome}, {self.timing}".replace(" h ", "\N{NO-BREAK SPACE}h ")

    @cached_property
    def variable_titles(self) -> dict[str, str]:
        """Distinct, so that no two variables share a row of a chart."""
        titles = {name: about.get("title") or name for name, about in self.about["variables"].items()}
        uses = Counter(titles.values())
        return {name: title if uses[title] == 1 else f"{title} ({name})" for name, title in titles.items()}

    def variable_title(self, column: str = "variable") -> pl.Expr:
        return pl.col(column).replace(self.variable_titles)

    def pattern_title(self, row: Row) -> str:
        first, second = (
            f"{self.variable_titles.get(variable) or plain(variable)} {row[f'{side}_range']}"
            if variable
            else None
            for side in (("second", "first") if _leads_with_normal(row) else ("first", "second"))
            for variable in [row[f"{side}_variable"]]
        )
        if first == second:
            return f"{first}, with itself" if first else "Age and gender"
        return f"{first} + {second}" if second else str(first)


def model_styles(names: Iterable[str]) -> Styles:
    """By title: the models in colour, and the shortcuts in grey."""
    present = set(names)
    return styles_of(*([MODEL_TITLES[n] for n in group if n in present] for group in (MODELS, SHORTCUTS)))
