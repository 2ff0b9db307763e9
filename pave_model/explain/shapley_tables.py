"""Aggregates of Shapley values, which a report may show: no row describes one patient."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pave_model.data import Dataset

IMPORTANCE = pa.schema(
    {
        "group": pa.string(),
        "rank": pa.int64(),
        "variable": pa.string(),
        "importance": pa.float64(),
        "error": pa.float64(),
        "mean_effect": pa.float64(),
        "spread": pa.float64(),
        "sampling_error": pa.float64(),
        "measured": pa.int64(),
        "samples": pa.int64(),
        "attention": pa.float64(),
        "tree_importance": pa.float64(),
    }
)
SUMMARY = pa.schema(
    {
        "variable": pa.string(),
        "class": pa.string(),
        "bin": pa.int64(),
        "bins": pa.int64(),
        "samples": pa.int64(),
        "mean_value": pa.float64(),
        **dict.fromkeys(("mean", "q25", "median", "q75"), pa.float64()),
    }
)
BINS = 5
SMALLEST_BIN = 5  # samples


def own_class(values: pa.Table, data: Dataset) -> tuple[pa.Table, np.ndarray, np.ndarray]:
    """The rows that explain each sample's true class, with their positions in `data` and its variables."""
    row = pc.index_in(values["sample_id"], pa.array(data.sample_id)).to_numpy()
    if data.target == "multiclass":
        names = pa.array([str(name) for name in data.classes])
        own = pc.index_in(values["class"], names).to_numpy() == data.labels[row]
        values, row = values.filter(own), row[own]
    return values, row, pc.index_in(values["variable"], pa.array(data.variables, pa.string())).to_numpy()


def importance_table(values: pa.Table, data: Dataset, trees: np.ndarray | None) -> pa.Table:
    """Each variable's mean absolute value, over all the samples and then over those of each label."""
    values, row, variable = own_class(values, data)
    names = {"binary": ("controls", "cases"), "multiclass": data.classes, "regression": ()}[data.target]
    groups = [("all", np.ones(len(row), dtype=bool))]
    groups += [(str(name), data.labels[row] == label) for label, name in enumerate(names)]
    tables = [
        _group_importance(name, values.filter(member), variable[member], data.variables, trees)
        for name, member in groups
        if len(np.unique(row[member])) >= (1 if name == "all" else SMALLEST_BIN)
    ]
    return pa.concat_tables([IMPORTANCE.empty_table(), *tables])


def _group_importance(
    group: str, values: pa.Table, variable: np.ndarray, names: tuple[str, ...], trees: np.ndarray | None
) -> pa.Table:
    count, width = len(values["sample_id"].unique()), len(names)
    value, error, attention = (values[name].to_numpy() for name in ("value", "error", "attention"))

    def mean(column: np.ndarray) -> np.ndarray:
        return np.bincount(variable, column, width) / count  # 0 where it was not measured

    importance, unknown = mean(np.abs(value)), pa.nulls(width)
    variance = np.maximum(mean(value**2) - importance**2, 0)
    columns = {
        "group": [group] * width,
        "variable": names,
        "importance": importance,
        "error": np.sqrt(variance / (count - 1)) if count > 1 else unknown,
        "mean_effect": mean(value),
        "spread": np.sqrt(np.maximum(mean(value**2) - mean(value) ** 2, 0)),
        "sampling_error": mean(error),
        "measured": np.bincount(variable, minlength=width),
        "samples": np.full(width, count),
        "attention": unknown if values["attention"].null_count else mean(attention),
        "tree_importance": unknown if trees is None else trees,
    }
    ranked = pa.table(columns).sort_by([("importance", "descending")])
    return ranked.add_column(1, "rank", pa.array(range(1, width + 1))).cast(IMPORTANCE)


def summary_table(values: pa.Table) -> pa.Table:
    """The spread of a variable's Shapley values among samples with similar readings of it."""
    keys = ["variable", "class"]
    lists = values.group_by(keys, use_threads=False).aggregate([("mean_value", "list"), ("value", "list")])
    rows: list[dict[str, Any]] = []
    for each in lists.sort_by("variable").to_pylist():
        reading, value = (np.array(each[name], dtype=float) for name in ("mean_value_list", "value_list"))
        bins = _bins(reading)
        for number, members in enumerate(bins, 1):
            mean_value = reading[members].mean()
            cells = [each["variable"], each["class"], number, len(bins), len(members)]
            cells += [None if np.isnan(mean_value) else mean_value, value[members].mean()]
            cells += list(np.quantile(value[members], [0.25, 0.5, 0.75]))
            rows.append(dict(zip(SUMMARY.names, cells, strict=True)))
    return pa.Table.from_pylist(rows, SUMMARY)


def _bins(reading: np.ndarray) -> list[np.ndarray]:
    """Up to BINS bins of like size, lowest first, that keep ties together; then the Boolean events."""
    order = np.argsort(reading, kind="stable")
    order, boolean = np.split(order, [np.count_nonzero(~np.isnan(reading))])
    steps = np.flatnonzero(np.diff(reading[order])) + 1
    wanted = min(BINS, len(order) // SMALLEST_BIN) if len(steps) else 1
    cuts = [0]
    for share in np.arange(1, wanted) / wanted:
        cut = steps[np.abs(steps - share * len(order)).argmin()]
        if cuts[-1] + SMALLEST_BIN <= cut <= len(order) - SMALLEST_BIN:
            cuts.append(cut)
    return [each for each in [*np.split(order, cuts[1:]), boolean] if len(each) >= SMALLEST_BIN]
