"""The charts of the patient page: a variable over time, as in the PAVE paper's Figure 3, and the waterfall."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from pipelines.report.charts import (
    BLUE,
    GREEN,
    GREY,
    PINK,
    RED,
    WIDER,
    Chart,
    amount,
    category,
    chart_of,
    layer,
)

# A pattern has a shape too, and a size, so that an event of several patterns shows them all.
PATTERN_MARKS = {
    "A": (RED, "square", 90),
    "B": (BLUE, "circle", 190),
    "C": (GREEN, "diamond", 420),
    "D": (PINK, "square", 380),
}
STAR = "M0,-1L.22,-.31H.95L.36,.12L.59,.81L0,.38L-.59,.81L-.36,.12L-.95,-.31H-.22Z"
NORMAL, UNSEEN = "#e3f3ec", "#e4e6e9"
WATERFALL_VARIABLES = 10


@dataclass(frozen=True)
class Clock:
    """The time axis that a page's panels share. Its ends are in hours from the prediction."""

    start: float
    end: float

    @property
    def in_seconds(self) -> bool:
        return self.end - self.start < 0.05

    @property
    def unit(self) -> str:
        return "Seconds" if self.in_seconds else "Hours"

    def read(self, hours: Any) -> Any:
        return hours * (3600 if self.in_seconds else 1)


def timeline(
    events: pl.DataFrame, about: dict[str, Any], clock: Clock, marked: pl.DataFrame, starred: pl.DataFrame
) -> Chart:
    """One variable's events against its normal range, with those of patterns marked and RETAIN's starred."""

    def points(table: pl.DataFrame, *more: str) -> pl.DataFrame:
        return table.select("value", *more, time=clock.read(pl.col("hours")))

    normal = about.get("normal_low"), about.get("normal_high")
    known = [*events["value"], *(limit for limit in normal if limit is not None)]
    margin = 0.18 * ((max(known) - min(known)) or abs(known[0]) or 1)
    bottom, top = min(known) - margin, max(known) + margin
    x = amount(
        "time",
        f"{clock.unit} from the prediction",
        domain=[clock.read(clock.start), clock.read(clock.end)],
        nice=False,
    )
    y = amount("value", None, domain=[bottom, top], nice=False, zero=False)
    x["axis"], y["axis"] = {"grid": False}, {"grid": False, "tickCount": 3, "minExtent": 34}
    layers = []
    if normal != (None, None):
        band = {
            "value": bottom if normal[0] is None else normal[0],
            "to": top if normal[1] is None else normal[1],
        }
        layers.append(layer("rect", {"y": y, "y2": {"field": "to"}}, [band], color=NORMAL))
    if clock.end > 0:
        unseen = [{"time": 0, "to": clock.read(clock.end)}]
        layers.append(layer("rect", {"x": x, "x2": {"field": "to"}}, unseen, color=UNSEEN, opacity=0.85))
    place = {"x": x, "y": y}
    layers += [
        layer("line", place, color=GREY, strokeWidth=1),
        layer("circle", place, color="#333", size=11, opacity=1),
    ]
    for (letter,), rows in marked.partition_by("letter", as_dict=True).items():
        colour, shape, size = PATTERN_MARKS[letter]
        # Many events in a row would hide one another at full size.
        scale = 0.22 if rows.height > 12 else 0.7
        style = {"color": colour, "shape": shape, "size": size * scale, "strokeWidth": 1.3, "opacity": 0.9}
        layers.append(layer("point", place, points(rows).to_dicts(), filled=letter == "A", **style))
    if starred.height:
        sized = place | {"size": {"field": "size", "type": "quantitative", "scale": None}}
        stars = points(starred, "size").to_dicts()
        layers.append(
            layer("point", sized, stars, shape=STAR, color="#000", filled=True, opacity=1, yOffset=-11)
        )
    return chart_of(points(events), layers, 110)


def waterfall(values: pl.DataFrame, unit: str) -> Chart:
    """From the output with nothing measured to the model's output, a variable at a time."""
    base, output = values["base"][0], values["output"][0]
    steps = values.select("title", "value").rows()
    if len(steps) > WATERFALL_VARIABLES + 1:
        steps, rest = steps[:WATERFALL_VARIABLES], steps[WATERFALL_VARIABLES:]
        steps.append((f"{len(rest)} other variables", sum(value for _, value in rest)))
    rows, level = [("With nothing measured", base, base, f"{base:z.2f}", "#000")], base
    for title, value in steps:
        rows.append((title, level, level + value, f"{value:+z.2f}", RED if value > 0 else BLUE))
        level += value
    rows.append(("The model's output", output, output, f"{output:z.2f}", "#000"))
    data = pl.DataFrame(rows, ["name", "from", "to", "text", "colour"], orient="row")
    data = data.with_columns(right=pl.max_horizontal("from", "to"))
    low, high = min(data["to"]), max(data["to"])
    room = (high - low) or 1  # for the figures beside the bars
    x = amount(
        "from", f"Output ({unit})", domain=[low - 0.05 * room, high + 0.3 * room], nice=False, zero=False
    )
    y = category("name", data["name"], labelLimit=190)
    colour = {"color": {"field": "colour", "scale": None}}
    layers = [
        layer("bar", {"x": x, "x2": {"field": "to"}, "y": y, **colour}, height=13),
        layer("tick", {"x": x | {"field": "to"}, "y": y}, color="#000", size=17, thickness=1.5, opacity=1),
        layer("text", {"x": x | {"field": "right"}, "y": y, "text": {"field": "text"}}, align="left", dx=5),
    ]
    return chart_of(data, layers, 22 * data.height, WIDER)
