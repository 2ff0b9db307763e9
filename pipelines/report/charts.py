"""Vega-Lite charts, narrow enough for a phone. Users' text enters only as data, never as a field or expression.

They use no clip path or gradient, whose ids would collide among the drawings of one page.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import cycle, product
from typing import Any

import polars as pl

from pipelines.report.drawing import draw

Chart = dict[str, Any]
Styles = Mapping[str, tuple[str, Sequence[int]]]
"""Each series' colour and dashes."""

# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
BLUE, RED, GREEN, PINK, ORANGE, SKY, GREY = (
    "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7b848c",
)  # fmt: skip
COLOURS = (BLUE, RED, GREEN, PINK, ORANGE, SKY, "#000000")
WIDTH, WIDER = 330, 400
_TEXT = {"labelFontSize": 11, "titleFontSize": 11, "titleFontWeight": "normal", "titleColor": "#444"}
_CONFIG = {
    "aria": False,
    "font": "Liberation Sans, Arial, Helvetica, sans-serif",
    "view": {"stroke": None},
    "axis": {**_TEXT, "gridColor": "#e9ecef", "domainColor": "#aab", "tickColor": "#aab", "labelLimit": 150},
    "axisQuantitative": {"tickCount": 5, "labelSeparation": 6},
    "legend": {**_TEXT, "orient": "bottom", "labelLimit": 180, "offset": 8},
}


def svg_of(chart: Chart) -> str | None:
    return draw(chart, "svg")


def chart_of(data: pl.DataFrame, layers: Sequence[Chart], height: float, width: float = WIDTH) -> Chart:
    return {
        "data": {"values": data.with_columns(pl.col(pl.Float64).round_sig_figs(5)).to_dicts()},
        "layer": list(layers),
        "width": width,
        "height": height,
        "autosize": {"type": "fit-x", "contains": "padding"},
        "config": _CONFIG,
    }


def layer(mark: str, encoding: Chart, rows: Sequence[Chart] | None = None, **style: Any) -> Chart:
    own_data = {} if rows is None else {"data": {"values": list(rows)}}
    return {"mark": {"type": mark, **style}, "encoding": encoding, **own_data}


def amount(field: str, title: str | None = None, **scale: Any) -> Chart:
    return {"field": field, "type": "quantitative", "title": title} | ({"scale": scale} if scale else {})


def category(field: str, order: Sequence[str] | pl.Series, **axis: Any) -> Chart:
    axis = {"ticks": False, "domain": False, "labelPadding": 5, "title": None, **axis}
    return {"field": field, "type": "nominal", "scale": {"domain": list(dict.fromkeys(order))}, "axis": axis}


def styles_of(coloured: Sequence[str], grey: Sequence[str] = ()) -> Styles:
    dashes: list[Sequence[int]] = [[1, 0], [8, 3], [2, 2]]
    looks = ((colour, dash) for dash, colour in cycle(product(dashes, COLOURS)))
    greys: Iterator[tuple[str, Sequence[int]]] = cycle(
        [(GREY, [5, 3]), (GREY, [1, 3]), (GREY, [9, 3, 2, 3]), ("#b9c0c6", [1, 0])]
    )
    return dict([*zip(coloured, looks, strict=False), *zip(grey, greys, strict=False)])


def lines(
    data: pl.DataFrame, x: Chart, y: Chart, styles: Styles, dots: bool = False, diagonal: bool = False
) -> Chart:
    """A line of `x` and `y` for each `series`, with a bar from `low` to `high` where the data has them."""
    names = [name for name in styles if name in data["series"]]
    colours, dashes = ([styles[name][part] for name in names] for part in (0, 1))

    def by_series(looks: Sequence[object]) -> Chart:
        return {"field": "series", "type": "nominal", "scale": {"domain": names, "range": looks}}

    legend = {"title": None, "columns": 1, "symbolType": "stroke", "symbolSize": 400}
    legend |= {"columns": 2, "labelLimit": 105} if len(names) > 8 else {}
    colour = {"color": by_series(colours) | {"legend": None}}
    stroke = {"stroke": by_series(colours), "strokeDash": by_series(dashes)}
    stroke = {channel: looks | {"legend": legend} for channel, looks in stroke.items()}
    layers = [layer("line", {"x": x, "y": y, **stroke}, strokeWidth=1.8)]
    if dots:
        layers.append(layer("circle", {"x": x, "y": y, **colour}, size=28, opacity=1))
    if "low" in data.columns:
        bar = {"x": x, "y": y | {"field": "low"}, "y2": {"field": "high"}, **colour}
        layers.append(layer("rule", bar, opacity=0.45, strokeWidth=1.5))
    if diagonal:
        both = pl.concat([data["x"], data["y"]])
        ends = [{"x": end, "y": end} for end in x.get("scale", {}).get("domain", (both.min(), both.max()))]
        layers.insert(0, layer("line", {"x": x, "y": y}, ends, color="#d5d9dd", strokeWidth=1))
    return chart_of(data, layers, 230)


def bars(data: pl.DataFrame, title: str, width: float = WIDER) -> Chart:
    """A bar of `value` for each `name`, with a line from `low` to `high` where the data has them."""
    y, x = category("name", data["name"], labelLimit=width * 0.55), amount("value", title)
    layers = [layer("bar", {"x": x, "y": y}, color=BLUE, height=11)]
    if "low" in data.columns:
        layers.append(layer("rule", {"x": x | {"field": "low"}, "x2": {"field": "high"}, "y": y}))
    return chart_of(data, layers, 19 * data.height, width)


def intervals(data: pl.DataFrame, title: str, chance: float | None) -> Chart:
    """A dot at `estimate` and a line from `low` to `high` for each `name`, in its own `colour`."""
    shared = {
        "y": category("name", data["name"], labelLimit=175),
        "color": {"field": "colour", "scale": None},
    }
    x = amount("estimate", title, zero=False)
    layers = [
        layer("rule", {"x": x | {"field": "low"}, "x2": {"field": "high"}, **shared}, strokeWidth=2),
        layer("circle", {"x": x, **shared}, size=60, opacity=1),
    ]
    if chance is not None:
        layers.insert(0, layer("rule", {"x": x}, [{"estimate": chance}], color=GREY, strokeDash=[3, 3]))
    return chart_of(data, layers, 24 * data.height)


def heat_map(
    data: pl.DataFrame, down: Sequence[str], across: Sequence[str], title: str, signed: bool
) -> Chart:
    """A cell of `value` at each `row` and `column`."""
    top = data.select(pl.col("value").abs().max()).item() or 1
    scale = {"domain": [0, top], "range": ["#f4f8fb", BLUE]}
    if signed:
        scale = {"domain": [-top, 0, top], "range": [BLUE, "#f7f7f7", RED]}
    legend = {
        "type": "symbol",
        "symbolType": "square",
        "direction": "horizontal",
        "tickCount": 4,
        "columns": 4,
        "titleLimit": 300,
    }
    encoding = {
        "y": category("row", down, labelLimit=130),
        "x": category("column", across, labelAngle=-50, labelLimit=130),
        "color": amount("value", title, **scale, interpolate="lab") | {"legend": legend},
    }
    return chart_of(data, [layer("rect", encoding, stroke="white")], 19 * len(down), WIDER)
