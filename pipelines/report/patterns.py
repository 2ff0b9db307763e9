"""The patterns of findings that a cohort's pattern models rely on."""

import polars as pl

from pipelines.report.blocks import (
    Block,
    Column,
    Figure,
    Grid,
    Row,
    Section,
    Table,
    number,
    span,
    written,
    yes_or_no,
)
from pipelines.report.charts import Chart, bars, heat_map
from pipelines.report.results import MODEL_TITLES, SMALLEST_GROUP, Results

SHOWN, DOWNLOADED, MAPPED_VARIABLES = 10, 200, 12
ALONE = "(single findings)"

_INTRODUCTION = (
    "A pattern is a finding or a pair of findings. Its effect is what it adds to the log-odds of the average "
    "case, and its rate is its share of the model's attention (for PAVE+, of the absolute effects). "
    "A warning sign is abnormal, commoner in cases, "
    "raises their score more than the controls' beyond chance, and does so in most rounds. "
    "These are associations that a model uses, not causes."
)


def ranked_patterns(cohort: Results, model: str) -> pl.DataFrame:
    return cohort.model_table(model, "patterns").filter(pl.col("cases") >= SMALLEST_GROUP)


def leading_signs(cohort: Results, model: str) -> list[str]:
    """The warning signs among the largest effects. One further down may be reliable, but hardly counts."""
    leading = ranked_patterns(cohort, model).sort("effect_rank").head(SHOWN).filter("warning")
    return list(map(cohort.pattern_title, leading.to_dicts()))


def patterns_section(cohort: Results) -> Section:
    models = cohort.models("pattern_contributions")
    parts = [Section(MODEL_TITLES[m], _blocks(cohort, m), folded=m not in cohort.drawn) for m in models]
    return Section("Which patterns announce it", [_INTRODUCTION, *parts] if models else [])


def _blocks(cohort: Results, model: str) -> list[Block]:
    patterns = ranked_patterns(cohort, model)
    if patterns.is_empty():
        return [f"No pattern was seen in {SMALLEST_GROUP} or more cases."]
    maps = [
        Figure("Effect in cases, by pair of variables", _map(cohort, patterns, "effect", "Log-odds")),
        Figure("Rate in cases, by pair of variables", _map(cohort, patterns, "rate", "Rate")),
    ]
    return [
        _table(cohort, "By effect", patterns.sort("effect_rank"), "effect_rank"),
        Grid(maps if model in cohort.drawn else []),
        Section("The paper's ranking, by rate", [_table(cohort, "By rate", patterns, "rank")], folded=True),
    ]


def _table(cohort: Results, caption: str, patterns: pl.DataFrame, rank: str) -> Table:
    def contrast(row: Row) -> str:
        error = "" if row["contrast_error"] is None else f"\n± {row['contrast_error']:.3f}"
        return written(row["contrast"], "+.3f") + error

    columns: dict[str, Column] = {
        "Pattern": cohort.pattern_title,
        "Warning sign": yes_or_no("warning"),
        "Effect": number("effect", "+.3f"),
        "Over controls": contrast,
        "Rate": number("rate", ".2%"),
        "In cases": number("case_share", ".0%"),
        "In controls": number("control_share", ".0%"),
        "Rounds agreeing": number("rounds_raising", ".0%"),
        "Rank\nin the rounds": lambda row: (
            f"{row[rank]:,}\n{span(row[f'{rank}_best'], row[f'{rank}_worst'], ',d')}"
        ),
    }
    note = f"± is a standard error. The download has the first {DOWNLOADED}."
    return Table(caption, patterns.head(DOWNLOADED), columns, note, patterns.head(SHOWN).to_dicts())


def _map(cohort: Results, patterns: pl.DataFrame, measure: str, title: str) -> Chart:
    first, second = cohort.variable_title("first_variable"), cohort.variable_title("second_variable")
    cells = patterns.select(row=first, column=second.fill_null(ALONE), value=measure, size="rate")
    mirrored = cells.filter(pl.col("column") != ALONE, pl.col("row") != pl.col("column"))
    cells = pl.concat([cells, mirrored.with_columns(row="column", column="row")])
    sizes = cells.group_by("row", maintain_order=True).agg(pl.sum("size"))
    down = sizes.sort("size", descending=True, maintain_order=True)["row"].head(MAPPED_VARIABLES).to_list()
    cells = cells.filter(pl.col("row").is_in(down), pl.col("column").is_in([*down, ALONE]))
    cells = cells.group_by("row", "column", maintain_order=True).agg(pl.sum("value"))
    across = [name for name in (ALONE, *down) if name in cells["column"]]
    return heat_map(cells, down, across, title, signed=measure == "effect")


def top_patterns_chart(cohort: Results, model: str) -> Chart | None:
    top = ranked_patterns(cohort, model).sort("effect_rank").head(SHOWN)
    data = pl.DataFrame({"name": list(map(cohort.pattern_title, top.to_dicts())), "value": top["effect"]})
    return bars(data, "Effect in cases (log-odds)", width=640) if top.height else None
