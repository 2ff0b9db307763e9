"""Whether a cohort's explanations tell the truth, and how far they agree."""

import polars as pl

from pipelines.report.blocks import (
    Block,
    Column,
    Figure,
    Grid,
    Table,
    number,
    yes_or_no,
)
from pipelines.report.charts import (
    amount,
    lines,
    styles_of,
)
from pipelines.report.results import MODEL_TITLES, Results, model_title

LISTED_PAIRS = 20
METHODS = {
    "shapley": "Shapley values",
    "rate": "Pattern rates",
    "effect": "Signed effects",
    "events": "Event contributions",
    "attention": "Attention weights",
    "trees": "Tree importances",
    "random": "Random order",
}


def faithfulness_blocks(cohort: Results, common_variables: list[str]) -> list[Block]:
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
    return [*blocks, _leaders(cohort, common_variables), None if agreement is None else _agreement(agreement)]


def _leaders(cohort: Results, common_variables: list[str]) -> Block:
    table = cohort.table("faithfulness", "faithfulness/method_importances.parquet")
    if table is None:
        return None
    data = table.filter(pl.col("variable").is_in(common_variables))
    leading = data.group_by(model_title(), pl.col("method").replace(METHODS), maintain_order=True).agg(
        cohort.variable_title().head(3).str.join("; ")
    )
    columns: dict[str, Column] = {"Model": "model", "Explanation": "method", "Leading variables": "variable"}
    return Table("What each method ranks first", data, columns, shown=leading.to_dicts())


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
