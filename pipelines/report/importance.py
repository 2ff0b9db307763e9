"""Which variables a cohort's models rely on."""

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
)
from pipelines.report.faithfulness import faithfulness_blocks
from pipelines.report.results import MODEL_TITLES, SMALLEST_GROUP, Results, model_title

DRAWN_VARIABLES, LISTED_VARIABLES = 12, 30
_READINGS = {"Lowest": BLUE, "Low": "#7fb8d8", "Middle": "#b5b5b5", "High": "#eaae7f", "Highest": RED}


def importances(cohort: Results, model: str, by_class: bool = False) -> pl.DataFrame:
    """Over all the explained samples or those of each class, less the variables that only a few of them have."""
    table = cohort.model_table(model, "shapley_importance").filter((pl.col("group") != "all") == by_class)
    table = table.filter(pl.col("measured") >= pl.col("samples").clip(2, SMALLEST_GROUP))
    return table.with_columns(title=cohort.variable_title())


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
        Section("Importance for each class", [_by_class(cohort, list(tables))], folded=True),
        Section(
            "Do the explanations tell the truth?",
            faithfulness_blocks(cohort, everything["variable"].to_list()),
            folded=True,
        ),
    ]
    return Section("Which variables matter", blocks)


def _by_class(cohort: Results, models: list[str]) -> Table:
    data = pl.concat(
        importances(cohort, m, by_class=True).select(pl.lit(m).alias("model"), pl.all()) for m in models
    )
    shown = data.filter(pl.col("model").is_in(cohort.drawn)).group_by("model", "group", maintain_order=True)
    leading = shown.agg(pl.first("samples"), pl.col("title").head(3).str.join("; ")).with_columns(
        model_title()
    )
    columns: dict[str, Column] = {
        "Model": "model",
        "Class": "group",
        "Samples": number("samples"),
        "Leading variables": "title",
    }
    return Table("Shapley importance by recorded class", data, columns, shown=leading.to_dicts())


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
        name=pl.concat_str("class", cohort.variable_title(), separator=": ", ignore_nulls=True),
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
