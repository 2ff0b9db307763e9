"""Which variables a cohort's models rely on, and whether their explanations tell the truth."""

import polars as pl

from pipelines.report.blocks import (
    Block,
    Column,
    Figure,
    Grid,
    Section,
    Table,
    cross_table,
    number,
    yes_or_no,
)
from pipelines.report.charts import (
    BLUE,
    GREY,
    RED,
    WIDER,
    Chart,
    amount,
    bars,
    category,
    chart_of,
    layer,
    lines,
    styles_of,
)
from pipelines.report.results import MODEL_TITLES, SMALLEST_GROUP, Results, model_title

DRAWN_VARIABLES, LISTED_VARIABLES, LISTED_PAIRS = 12, 30, 20
METHODS = {
    "shapley": "Shapley values",
    "rate": "Attention rates",
    "effect": "Signed effects",
    "events": "Event contributions",
    "attention": "Attention weights",
    "trees": "Tree importances",
    "random": "Random order",
}
_READINGS = {"Lowest": BLUE, "Low": "#7fb8d8", "Middle": "#b5b5b5", "High": "#eaae7f", "Highest": RED}


def importances(cohort: Results, model: str) -> pl.DataFrame:
    """Over all the explained samples, less the variables that only a few of them have."""
    table = cohort.model_table(model, "shapley_importance").filter(group="all")
    table = table.filter(pl.col("measured") >= pl.col("samples").clip(2, SMALLEST_GROUP))
    return table.drop("group").with_columns(title=cohort.variable_title())


def importance_chart(table: pl.DataFrame, unit: str) -> Chart | None:
    value, error = pl.col("importance"), pl.col("error")
    data = table.head(DRAWN_VARIABLES).select(
        name="title", value=value, low=(value - error).clip(0), high=value + error
    )
    return bars(data, f"Mean absolute value ({unit})") if data.height else None


def importance_section(cohort: Results) -> Section:
    tables = {model: importances(cohort, model) for model in cohort.models("shapley_values")}
    tables = {model: table for model, table in tables.items() if table.height}
    if not tables:
        return Section("", [])
    figures: list[Block] = []
    for model, table in tables.items():
        if model in cohort.drawn and (chart := importance_chart(table, cohort.unit)):
            note = f"{table['samples'][0]:,} test samples. Lines are one standard error."
            figures.append(
                Grid(
                    [
                        Figure(f"Importance: {MODEL_TITLES[model]}", chart, note),
                        _summary(cohort, model, table),
                    ]
                )
            )
    text = (
        "A variable's Shapley value is its fair share of a prediction: how far the output moves when the "
        "variable is added to what is known, as against not having been measured."
    )
    everything = pl.concat(
        table.select(pl.lit(model).alias("model"), pl.all()) for model, table in tables.items()
    )
    whole = cross_table(
        "", everything, {"Variable": "title"}, "model", number("importance", ".3f"), "", MODEL_TITLES
    )
    caption = f"Mean absolute Shapley value ({cohort.unit})"
    error = everything["sampling_error"].to_numpy().max()
    note = f"The largest mean sampling error is {error:.2g}. " if error else "The values are exact. "
    note += "The download has every variable."
    numbers = Table(caption, everything, whole.columns, note, (whole.shown or [])[:LISTED_VARIABLES])
    blocks: list[Block] = [
        text,
        *figures,
        Section("Importance in every model", [numbers], folded=True),
        Section("Do the explanations tell the truth?", _faithfulness(cohort), folded=True),
    ]
    return Section("Which variables matter", blocks)


def _summary(cohort: Results, model: str, ranked: pl.DataFrame) -> Figure | None:
    """The usual swarm of one dot per patient, in bins."""
    bins = cohort.model_table(model, "shapley_summary")
    bins = bins.filter(pl.col("variable").is_in(ranked["variable"].head(DRAWN_VARIABLES).implode()))
    if bins.is_empty() or cohort.tested["subject_id"].n_unique() < SMALLEST_GROUP:
        return None
    caption = f"Direction: {MODEL_TITLES[model]}"
    note = "A dot is the mean of samples with like readings, and its line their quartiles."
    if cohort.target == "multiclass":
        # Each variable is shown for the class that it moves most.
        size = pl.col("mean").abs().sum().over("variable", "class")
        bins = bins.with_columns(size=size)
        bins = bins.filter(pl.col("class") == pl.col("class").sort_by("size").last().over("variable"))
        note += " Each variable is shown for the class that it moves most."
    numeric = pl.col("mean_value").is_not_null()
    place = ((pl.col("bin") - 1) / (numeric.sum().over("variable") - 1)).fill_nan(0.5)
    reading = (
        (place * 4).round().cast(int, strict=False).replace_strict(dict(enumerate(_READINGS)), default=None)
    )
    order = pl.col("variable").replace_strict(dict(ranked.select("variable", "rank").rows()))
    data = bins.sort(order, "bin").select(
        "mean", "q25", "q75",
        name=pl.concat_str(cohort.variable_title(), "class", separator=": ", ignore_nulls=True),
        reading=pl.when(numeric).then(reading).otherwise(pl.lit("Present")),
    )  # fmt: skip
    colours = {
        name: colour for name, colour in (_READINGS | {"Present": "#000"}).items() if name in data["reading"]
    }
    by_reading = {"field": "reading", "type": "nominal", "scale": {"domain": list(colours)}}
    legend = {"title": "Reading", "direction": "horizontal", "columns": 3}
    shared = {
        "y": category("name", data["name"], labelLimit=200),
        "yOffset": by_reading,
        "color": by_reading
        | {"scale": {"domain": list(colours), "range": list(colours.values())}, "legend": legend},
    }
    x = amount("mean", f"Shapley value ({cohort.unit})")
    layers = [
        layer("rule", {"x": x}, [{"mean": 0}], color=GREY),
        layer("rule", {"x": x | {"field": "q25"}, "x2": {"field": "q75"}, **shared}),
        layer("circle", {"x": x, **shared}, size=30, opacity=1),
    ]
    return Figure(caption, chart_of(data, layers, 22 * data["name"].n_unique(), WIDER), note)


def _faithfulness(cohort: Results) -> list[Block]:
    tests, curves, agreement = (
        cohort.table("faithfulness", f"faithfulness/{name}.parquet")
        for name in ("faithfulness", "deletion_curves", "agreement")
    )
    if tests is None or curves is None or tests["samples"][0] < 2:
        return []
    figures: list[Block] = []
    styles = styles_of(list(METHODS.values())[:-1], [METHODS["random"]])
    for rows in curves.filter(pl.col("model").is_in(cohort.drawn), test="size").partition_by("model"):
        data = rows.select(series=pl.col("method").replace(METHODS), x="deleted", y="change")
        axes = amount("x", "Share of variables deleted"), amount("y", f"Change in output ({cohort.unit})")
        figures.append(Figure(f"Deletion: {MODEL_TITLES[rows['model'][0]]}", lines(data, *axes, styles)))
    columns: dict[str, Column] = {
        "Model": "model",
        "Explanation": "method",
        "Deleted first": "test",
        "Area": number("area", ".3f"),
        "At random": number("random_area", ".3f"),
        "Error of the gap": number("gain_error", ".3f"),
        "Beats random": yes_or_no("beats_random"),
    }
    words = model_title(), pl.col("method").replace(METHODS)
    shown = tests.with_columns(
        *words, pl.col("test").replace({"size": "Largest", "direction": "Most positive"})
    )
    blocks: list[Block] = [
        "If an explanation is faithful, deleting the variables that it ranks highest moves the output faster "
        "than deleting them at random.",
        Grid(figures),
        Table("Area under the deletion curve", tests, columns, shown=shown.to_dicts()),
    ]
    return [*blocks, None if agreement is None else _agreement(agreement)]


def _agreement(agreement: pl.DataFrame) -> Table:
    def named(side: str) -> pl.Expr:
        return pl.format("{}\n{}", model_title(f"{side}model"), pl.col(f"{side}method").replace(METHODS))

    # A model against itself first, then against the trees.
    order = pl.col("model") != pl.col("other_model"), pl.col("other_method") != "trees"
    shown = agreement.sort(*order, maintain_order=True).head(LISTED_PAIRS)
    columns: dict[str, Column] = {
        "This": "one",
        "Against": "other",
        "Rank correlation": number("spearman", "+.2f"),
        "Top variables shared": number("top_overlap", ".0%"),
        "Within a sample": number("local_spearman", "+.2f"),
    }
    rows = shown.with_columns(one=named(""), other=named("other_")).to_dicts()
    return Table(
        "Agreement on the order of variables", agreement, columns, "The download has every pair.", rows
    )
