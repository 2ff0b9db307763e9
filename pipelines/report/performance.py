"""How well a cohort's models predict: metrics, curves, paired differences and subgroups."""

import polars as pl

from pipelines.evaluation.tables import subgroup_members
from pipelines.report.blocks import (
    Block,
    Column,
    Figure,
    Grid,
    Row,
    Section,
    Table,
    cross_table,
    number,
    with_range,
)
from pipelines.report.charts import GREY, amount, heat_map, intervals, lines
from pipelines.report.results import (
    DRAWN_MODELS,
    METRIC_TITLES,
    MODEL_TITLES,
    SHORTCUTS,
    SMALLEST_GROUP,
    WITHHELD,
    Results,
    model_styles,
    model_title,
    withhold,
)

_NOTES = {
    "binary": "Sensitivity and specificity are at the threshold that gave 90% specificity on validation data. "
    "By chance, AUPRC is the share of cases. A calibration slope under 1 is overconfident.",
    "regression": "Lower is better.",
    "multiclass": "Each is a mean over the classes.",
}
_IS_SHORTCUT = pl.col("model").is_in(list(SHORTCUTS))


def with_row_titles(table: pl.DataFrame) -> pl.DataFrame:
    return table.with_columns(
        title=pl.when(_IS_SHORTCUT).then(pl.format("{}\nshortcut", model_title())).otherwise(model_title())
    )


def performance_section(cohort: Results) -> Section:
    comparison = cohort.evaluation("comparison")
    if comparison is None:
        return Section("", [])
    order = pl.col("metric").replace_strict(
        {name: place for place, name in enumerate(METRIC_TITLES)}, default=99
    )
    metrics = cross_table(
        "Metrics, with 95% intervals",
        with_row_titles(comparison.sort(order, maintain_order=True)),
        {"Model": "title"},
        "metric",
        with_range(".3f"),
        _NOTES[cohort.target],
        METRIC_TITLES,
    )
    roc_suffices = cohort.target == "binary" and len(cohort.models()) <= DRAWN_MODELS
    blocks: list[Block] = [
        metrics,
        Grid([*curve_figures(cohort), None if roc_suffices else _ranking(cohort, comparison)]),
        Section("Confusion counts", [_confusion_counts(cohort)], folded=True),
        Section("Paired differences between models", [_differences(cohort)], folded=True),
        Section("Performance by subgroup", [_subgroups(cohort)], folded=True),
    ]
    return Section("How well it predicts", blocks)


def _ranking(cohort: Results, comparison: pl.DataFrame) -> Figure | None:
    styles = model_styles(comparison["model"])
    data = comparison.filter(metric=cohort.metric).drop_nulls("estimate").with_columns(name=model_title())
    data = data.with_columns(
        colour=pl.col("name").replace_strict({k: v[0] for k, v in styles.items()}, default=GREY)
    )
    chance = 1 / len(cohort.about["classes"]) if cohort.target == "multiclass" else None
    chart = intervals(data.select("name", "estimate", "low", "high", "colour"), cohort.metric_title, chance)
    note = "Shortcuts are grey." + " The dashed line is chance." * bool(chance)
    return Figure("Models and shortcuts", chart, note) if data.height else None


def curve_figures(cohort: Results) -> list[Figure]:
    """The main one first: ROC, observed against forecast, or a confusion matrix."""
    curves = cohort.evaluation("curves")
    if curves is None:
        return []
    if cohort.target == "multiclass":
        models = curves.filter(~_IS_SHORTCUT).partition_by("model")
        return [_confusion(cohort, rows) for rows in models if rows["model"][0] in cohort.drawn]
    styles = model_styles(curves["model"])
    # A sample is tested in two rounds, and counted in both.
    curves = curves.filter(pl.col("count").fill_null(2 * SMALLEST_GROUP) >= 2 * SMALLEST_GROUP)

    def figure(curve: str, caption: str, x: str, y: str, note: str, **scale: object) -> Figure | None:
        rows = curves.filter(pl.col("curve") == curve, (curve != "calibration") | ~_IS_SHORTCUT)
        data = rows.select("x", "y", series=model_title())
        if curve == "roc":
            data = pl.concat([data.unique("series", maintain_order=True).with_columns(x=0.0, y=0.0), data])
        axes = amount("x", x, **scale), amount("y", y, **scale)
        chart = lines(data, *axes, styles, dots=curve == "calibration", diagonal=curve != "precision_recall")
        return Figure(caption, chart, note) if data.height else None

    if cohort.target == "regression":
        axes = f"Mean forecast ({cohort.unit})", f"Mean observed ({cohort.unit})"
        figures = [
            figure("calibration", "Observed against forecast", *axes, "In bins of forecasts.", zero=False)
        ]
    else:
        among = "Against this matched cohort, not a real unit." if cohort.key.sampler == "matched" else ""
        figures = [
            figure(
                "roc", "ROC curve", "Share of controls flagged", "Share of cases caught", "", domain=[0, 1]
            ),
            figure(
                "precision_recall",
                "Precision and recall",
                "Share of cases caught",
                "Share of flags that are cases",
                among,
                domain=[0, 1],
            ),
            figure("calibration", "Calibration", "Mean score", "Share who are cases", among, domain=[0, 1]),
        ]
    return [each for each in figures if each]


def _class_names(cohort: Results) -> list[pl.Expr]:
    names = dict(enumerate(map(str, cohort.about["classes"])))
    return [pl.col(axis).cast(int).replace_strict(names) for axis in "yx"]


def _confusion_counts(cohort: Results) -> Block:
    curves = cohort.evaluation("curves")
    if curves is None or cohort.target != "multiclass":
        return None
    actual, predicted = _class_names(cohort)
    data = curves.select("model", true=actual, predicted=predicted, count="count")
    mistakes = data.filter(~_IS_SHORTCUT, pl.col("true") != pl.col("predicted"), pl.col("count") > 0)
    shown = (
        mistakes.sort("count", descending=True, maintain_order=True)
        .group_by("model", maintain_order=True)
        .head(3)
    )
    columns: dict[str, Column] = {
        "Model": "model",
        "True": "true",
        "Predicted": "predicted",
        "Tests": number("count"),
    }
    note = "The download has every cell of every matrix."
    return Table("Commonest mistakes", data, columns, note, shown.with_columns(model_title()).to_dicts())


def _confusion(cohort: Results, rows: pl.DataFrame) -> Figure:
    classes = list(map(str, cohort.about["classes"]))
    actual, predicted = _class_names(cohort)
    data = rows.select(
        row=actual, column=predicted, value=(pl.col("count") / pl.sum("count").over("y")).fill_nan(0)
    )
    chart = heat_map(data, classes, classes, "Share of the row", signed=False)
    return Figure(
        f"Confusion matrix: {MODEL_TITLES[rows['model'][0]]}", chart, "Rows are true, columns predicted."
    )


def paired_gains(cohort: Results) -> dict[tuple[str, str], Row]:
    """The interval of how much better the first is than the second on the main metric, for both orders."""
    differences, gains = cohort.evaluation("differences"), {}
    if differences is not None:
        rows = differences.filter(metric=cohort.metric).drop_nulls(["low", "high"])
        for model, other, low, high in rows.select("model", "other", "low", "high").rows():
            higher, lower = (other, model) if cohort.target == "regression" else (model, other)
            gains[higher, lower], gains[lower, higher] = (
                {"low": low, "high": high},
                {"low": -high, "high": -low},
            )
    return gains


def _differences(cohort: Results) -> Block:
    differences = cohort.evaluation("differences")
    if differences is None:
        return None
    data = differences.filter(~_IS_SHORTCUT)
    shown = data.filter(
        pl.col("metric") == cohort.metric,
        pl.col("model").is_in(cohort.drawn) | pl.col("other").is_in(cohort.drawn),
    )
    columns: dict[str, Column] = {
        "Model": "model",
        "Minus": "other",
        cohort.metric_title: with_range("+.3f"),
        "Interval excludes 0": lambda row: "yes" if (row["low"] or 0) > 0 or (row["high"] or 0) < 0 else "no",
    }
    note = "On the same bootstrap draws, with no correction for the number of pairs. The download has every pair."
    return Table(
        "Differences, with 95% intervals",
        data,
        columns,
        note,
        shown.with_columns(model_title(), model_title("other")).to_dicts(),
    )


def _subgroups(cohort: Results) -> Block:
    subgroups = cohort.evaluation("subgroups")
    if subgroups is None:
        return None
    sizes = []
    for (attribute, value), ids in subgroup_members(cohort.samples).items():
        members = cohort.tested.filter(pl.col("sample_id").is_in(ids))
        sides = [members.filter(label=0), members.filter(label=1)] if cohort.target == "binary" else [members]
        sizes.append((attribute, value, max(1, min(side["subject_id"].n_unique() for side in sides))))
    fewest = pl.DataFrame(
        sizes, {"attribute": pl.String, "value": pl.String, "fewest": pl.Int64}, orient="row"
    )
    data = subgroups.join(fewest, on=["attribute", "value"], maintain_order="left")
    data = withhold(data, pl.col("fewest"), ["samples", "estimate", "sd", "low", "high"]).drop("fewest")
    data = data.with_columns(subgroup=pl.format("{}: {}", "attribute", "value"))
    data = data.with_columns(
        subgroup=pl.coalesce(pl.format("{}\n{} samples", "subgroup", "samples"), "subgroup")
    )
    caption = f"{cohort.metric_title}, with 95% intervals"
    return cross_table(
        caption, data, {"Subgroup": "subgroup"}, "model", with_range(".2f"), WITHHELD, MODEL_TITLES
    )
