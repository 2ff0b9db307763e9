"""Every model on every cohort, as in the PAVE paper's Table 3, and the effect of the hold-off."""

from itertools import pairwise
from math import ceil

import polars as pl

from pipelines.files import read_table
from pipelines.report.blocks import Block, Figure, Grid, Row, Section, cross_table, span, with_range, written
from pipelines.report.charts import amount, lines
from pipelines.report.performance import with_row_titles
from pipelines.report.results import METRIC_TITLES, MODEL_TITLES, Results, model_styles, model_title

COHORTS_ACROSS = 6  # as many as fit on paper


def overview_section(cohorts: list[Results]) -> Section:
    blocks: list[Block] = []
    for metric in dict.fromkeys(cohort.metric for cohort in cohorts):
        alike = [c for c in cohorts if c.metric == metric and c.evaluation("comparison") is not None]
        tables = ceil(len(alike) / COHORTS_ACROSS)
        cuts = [ceil(len(alike) * part / (tables or 1)) for part in range(tables + 1)]
        blocks += [_comparison(metric, alike[start:end]) for start, end in pairwise(cuts)]
    tasks = {cohort.key.task: cohort for cohort in cohorts if cohort.key.sampler == "matched"}
    blocks += [block for cohort in tasks.values() for block in _hold_offs(cohort)]
    return Section("All models, all cohorts", blocks, "comparison")


def _comparison(metric: str, cohorts: list[Results]) -> Block:
    parts = [
        table.filter(metric=metric).select(pl.lit(cohort.name).alias("cohort"), pl.all())
        for cohort in cohorts
        if (table := cohort.evaluation("comparison")) is not None
    ]
    order = pl.col("model").replace_strict({name: place for place, name in enumerate(MODEL_TITLES)})
    data = with_row_titles(pl.concat(parts).sort(order, maintain_order=True))
    headings = {c.name: f"{c.title}{f' ({c.unit})' * (metric == 'mae')}\n{c.name}" for c in cohorts}
    note = (
        "Mean ± standard deviation over the cross-validation rounds, with the 95% interval below. "
        f"{'Lower' if metric == 'mae' else 'Higher'} is better. Within a cohort, all rows have the same folds."
    )
    return cross_table(METRIC_TITLES[metric], data, {"Model": "title"}, "cohort", _spread, note, headings)


def _spread(row: Row) -> str:
    spread = "" if row["sd"] is None else f" ± {row['sd']:.3f}"
    return f"{written(row['estimate'], '.3f')}{spread}\n{span(row['low'], row['high'], '.3f')}".strip()


def _hold_offs(cohort: Results) -> list[Block]:
    task = cohort.key.task
    if ("hold_off_comparison", (task,)) not in cohort.fresh:
        return []
    table = read_table(cohort.study.folder / "hold_offs" / f"{task}.parquet").filter(metric="auroc")
    blocks: list[Block] = []
    for (observed,), rows in table.drop_nulls("estimate").partition_by("observed", as_dict=True).items():
        if rows["hold_off"].n_unique() < 2:
            continue
        shared = rows.filter(basis="shared")
        figures = [_hold_off_figure("All samples of each cohort", rows.filter(basis="all"), rows)]
        if shared.height:
            caption = f"The {shared['samples'][0]:,} samples that all hold-offs share"
            figures.append(_hold_off_figure(caption, shared, rows))
        data = with_row_titles(rows).with_columns(column=pl.format("{} h\n{} samples", "hold_off", "basis"))
        numbers = cross_table(
            "AUROC by hold-off",
            data.sort("basis", maintain_order=True),
            {"Model": "title"},
            "column",
            with_range(".3f"),
        )
        text = (
            "A longer hold-off loses the cases whose onset comes early, so the cohort changes with it. "
            "On the shared samples, only the lead time differs."
        )
        parts: list[Block] = [text, Grid(figures), Section("The figures", [numbers], folded=True)]
        blocks.append(Section(f"How early: {cohort.outcome}", parts, subtitle=f"{observed} h observed"))
    return blocks


def _hold_off_figure(caption: str, rows: pl.DataFrame, both: pl.DataFrame) -> Figure:
    data = rows.select("low", "high", series=model_title(), x="hold_off", y="estimate")
    x = amount("x", "Hours before the onset", zero=False, nice=False, padding=14)
    x["axis"] = {"values": data["x"].unique().sort().to_list(), "format": "d"}
    lowest = both.select(pl.min_horizontal(pl.min("low"), pl.min("estimate"), 0.5)).item()
    y = amount("y", "AUROC", domain=[lowest, 1], nice=True)
    return Figure(caption, lines(data, x, y, model_styles(rows["model"]), dots=True))
