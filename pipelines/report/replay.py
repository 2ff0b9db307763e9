"""What a matched cohort's models would have done at the bedside."""

import polars as pl

from pipelines.report.blocks import Column, Figure, Grid, Section, Table, counted, number
from pipelines.report.charts import amount, lines
from pipelines.report.results import SMALLEST_GROUP, WITHHELD, Results, model_styles, model_title, withhold

QUOTED_THRESHOLD = 0.5


def replay_table(cohort: Results) -> pl.DataFrame | None:
    replay = cohort.table("bedside_replay", "replay.parquet")
    if replay is None or replay["cases"][0] < SMALLEST_GROUP:
        return None
    caught = (pl.col("share_caught") * pl.col("cases")).round()
    return withhold(replay, caught, ["median_lead_hours"]).with_columns(title=model_title())


def replay_section(cohort: Results) -> Section:
    replay, settings = replay_table(cohort), cohort.study.settings.evaluation
    if replay is None:
        return Section("", [])
    text = (
        f"{counted(replay['stays'][0], 'unmatched stay')}, {replay['cases'][0]:,} of them cases, were scored every "
        "hour by a round that never saw the patient, and weighted back to the true share of cases. An alert is "
        f"true within {settings.alert_window_hours:g} h before an onset, and silences the stay for "
        f"{settings.snooze_hours:g} h."
    )
    styles, caught = model_styles(replay["model"]), amount("y", "Share of cases caught", domain=[0, 1])

    def against(caption: str, column: str, title: str) -> Figure:
        data = replay.select(series="title", x=column, y="share_caught").drop_nulls().reverse()
        return Figure(
            caption, lines(data, amount("x", title), caught, styles, dots=True), "A dot is a threshold."
        )

    columns: dict[str, Column] = {
        "Model": "title",
        "Threshold": number("threshold", ".2f"),
        "Cases caught": number("share_caught", ".0%"),
        "Median lead (h)": number("median_lead_hours", ".1f"),
        "True alerts": number("precision", ".0%"),
        "False alerts per patient-day": number("false_alerts_per_day", ".2f"),
    }
    figures = [
        against("The price of catching more", "false_alerts_per_day", "False alerts per patient-day"),
        against("By threshold", "threshold", "Alert at this score or above"),
    ]
    shown = replay.filter(pl.col("model").is_in(cohort.drawn) | (pl.col("threshold") == QUOTED_THRESHOLD))
    table = Table(
        "Alerts at each threshold",
        replay,
        columns,
        WITHHELD + " The download has every row." * (shown.height < replay.height),
        shown.to_dicts(),
    )
    return Section("At the bedside", [text, Grid(figures), Section("The figures", [table], folded=True)])
