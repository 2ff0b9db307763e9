"""The patient page's panels: each variable over time, with the events that the explanations point to."""

import polars as pl

from pipelines.report.blocks import Block, Column, Figure, Grid, Legend, Section, Table, number
from pipelines.report.stay import ExplainedStay
from pipelines.report.stay_charts import NORMAL, PATTERN_MARKS, UNSEEN, Clock, timeline

OPEN_PANELS, MOST_PANELS, STARS = 12, 60, 8
_GLYPHS = {"A": "■", "B": "○", "C": "◇", "D": "□"}


def timelines_section(stay: ExplainedStay) -> Section:
    cohort, events, marked, sample = stay.cohort, stay.events(), stay.pattern_events, stay.sample
    starred = _starred(stay)
    measured = events.drop_nulls("value")
    ahead = (sample["index_time"] - sample["prediction_time"]).total_seconds() / 3600
    earliest = measured["hours"].to_numpy().min(initial=0)
    clock = Clock(1.04 * earliest or -min(cohort.about["window_hours"], 1), max(ahead, 0))

    def panel(variable: str) -> Figure:
        about = cohort.about["variables"].get(variable, {})
        own, in_patterns, stars = (
            t.filter(variable=variable).drop_nulls("value") for t in (measured, marked, starred)
        )
        caption = cohort.variable_titles.get(variable, variable) + (
            f" ({about['unit']})" if about.get("unit") else ""
        )
        letters = ", ".join(in_patterns["letter"].unique(maintain_order=True))
        return Figure(
            caption + f" · {letters}" * bool(letters), timeline(own, about, clock, in_patterns, stars)
        )

    # Those of the marked patterns first, then by Shapley value.
    order = dict.fromkeys([*marked["variable"], *stay.shapley["variable"]])
    present = set(measured["variable"])
    variables = [name for name in order if name in present]
    more = [Grid(list(map(panel, variables[OPEN_PANELS:MOST_PANELS])))]
    blocks: list[Block] = [
        "The patterns that raised the score most, marked on every reading that belongs to them."
        * (marked.height > 0),
        _legend(stay, clock, starred.height > 0) if variables else None,
        Grid(list(map(panel, variables[:OPEN_PANELS]))),
        Section("The variables that mattered less", more, folded=True),
        f"{len(variables) - MOST_PANELS:,} more variables are not drawn." * (len(variables) > MOST_PANELS),
        _without_values(stay, events, clock),
        Section("RETAIN's events", [_event_table(stay)], folded=True),
    ]
    return Section("What the model saw", blocks, "events")


def _starred(stay: ExplainedStay) -> pl.DataFrame:
    if stay.event_contributions is None:
        return stay.events().clear()
    top = stay.event_contributions[1].filter(pl.col("effect") > 0).head(STARS)
    return top.with_columns(size=40 + 140 * pl.col("effect") / pl.max("effect"))


def _legend(stay: ExplainedStay, clock: Clock, has_stars: bool) -> Legend:
    patterns = [] if stay.patterns is None else stay.patterns.drop_nulls("letter").to_dicts()
    entries = [
        (
            _GLYPHS[letter],
            PATTERN_MARKS[letter][0],
            f"{letter}: {stay.cohort.pattern_title(row)} ({row['effect']:+.2g})",
        )
        for row in patterns
        for letter in [row["letter"]]
    ]
    if has_stars:
        entries.append(("★", "#000", "The events that raised RETAIN's score most, sized by their effect"))
    if any(
        about.get(f"normal_{end}") is not None
        for about in stay.cohort.about["variables"].values()
        for end in ("low", "high")
    ):
        entries.append(("█", NORMAL, "Normal range"))
    if clock.end:
        gap = "Hold-off" if stay.cohort.key.sampler == "matched" else "The time ahead"
        entries.append(("█", UNSEEN, f"{gap}, from which the model saw nothing"))
    return Legend(entries)


def _without_values(stay: ExplainedStay, events: pl.DataFrame, clock: Clock) -> Block:
    letters = stay.pattern_events.group_by("variable").agg(pl.col("letter").unique().sort().str.join(", "))
    recorded = events.filter(pl.col("value").is_null()).group_by("variable", maintain_order=True)
    data = recorded.agg(count=pl.len(), last=clock.read(pl.max("hours")))
    data = data.join(letters, on="variable", how="left", maintain_order="left")
    columns: dict[str, Column] = {
        "Event": "title",
        "Times": number("count"),
        f"Last, in {clock.unit.lower()} from the prediction": number("last", ".1f"),
        "Patterns": "letter",
    }
    return Table("Events without a value", data.with_columns(title=stay.cohort.variable_title()), columns)


def _event_table(stay: ExplainedStay) -> Block:
    if stay.event_contributions is None:
        return None
    data = stay.event_contributions[1].with_columns(title=stay.cohort.variable_title())
    columns: dict[str, Column] = {
        "Variable": "title",
        "Value": number("value", ".4g"),
        "Hours from the prediction": number("hours", ".1f"),
        "Log-odds": number("effect", "+.3f"),
    }
    return Table(
        "Event contributions", data, columns, "The download has every event.", data.head(STARS).to_dicts()
    )
