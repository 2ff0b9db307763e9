"""Whether explanations tell the truth: deletion curves, and how far the methods agree."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pave_model.data import Dataset
from pave_model.explain.deletion import Curves, area_rows, curve_rows, deletion_curves
from pave_model.explain.held_out import HeldOut
from pave_model.explain.importances import own_scores, tree_importances
from pave_model.explain.shapley import held_out_values, saved_values
from pave_model.explain.shapley_tables import own_class
from pave_model.files import write_table

_TEXT, _COUNT, _NUMBER = pa.string(), pa.int64(), pa.float64()
_METHOD = {"model": _TEXT, "method": _TEXT}
SCHEMAS = {
    "deletion_curves": {**_METHOD, "test": _TEXT, **dict.fromkeys(("deleted", "change", "error"), _NUMBER)},
    "faithfulness": {
        **_METHOD,
        "test": _TEXT,
        "samples": _COUNT,
        **dict.fromkeys(("area", "random_area", "gain", "gain_error"), _NUMBER),
        "beats_random": pa.bool_(),
    },
    "method_importances": {**_METHOD, "rank": _COUNT, "variable": _TEXT, "importance": _NUMBER},
    "agreement": {
        **_METHOD,
        "other_model": _TEXT,
        "other_method": _TEXT,
        **dict.fromkeys(("spearman", "top_overlap", "local_spearman"), _NUMBER),
    },
}
TOP_VARIABLES = 5


@dataclass(frozen=True)
class _Method:
    model: str
    name: str
    importance: np.ndarray  # [variables]
    local: list[np.ndarray] | None = None  # each sample's absolute scores of its measured variables


def assess_faithfulness(
    model_folders: Mapping[str, str | Path],
    data: Dataset,
    out_folder: str | Path,
    samples: int | None = 200,
    seed: int = 0,
    device: str = "auto",
) -> dict[str, pa.Table]:
    """Tests every explanation that these models of one cohort have, and returns the tables by name.

    Writes each of SCHEMAS as `NAME.parquet`; all hold aggregates only. Shapley values are read
    from a model's folder if `explain_shapley` wrote them there with the same `samples` and `seed`.
    """
    rows: dict[str, list[dict[str, Any]]] = {name: [] for name in SCHEMAS}
    methods: list[_Method] = []
    for model, folder in model_folders.items():
        held_out = HeldOut.load(folder, data, device)
        curves, local = _assess_model(model, held_out, Path(folder), samples, seed)
        rows["deletion_curves"] += [{"model": model, **row} for row in curve_rows(curves)]
        rows["faithfulness"] += [{"model": model, **row} for row in area_rows(curves)]
        methods += local
        if (trees := tree_importances(held_out.rounds, data.variables)) is not None:
            methods.append(_Method(model, "trees", trees))
    rows["method_importances"] = [row for each in methods for row in _ranked(each, data.variables)]
    rows["agreement"] = [_agreement(*pair) for pair in combinations(methods, 2)]
    tables = {name: pa.Table.from_pylist(rows[name], pa.schema(SCHEMAS[name])) for name in SCHEMAS}
    for name, table in tables.items():
        write_table(Path(out_folder) / f"{name}.parquet", table)
    return tables


def _assess_model(
    model: str, held_out: HeldOut, folder: Path, samples: int | None, seed: int
) -> tuple[Curves, list[_Method]]:
    chosen = held_out.choose(samples, seed)
    values = saved_values(folder, held_out, samples, seed)
    values = held_out_values(held_out, chosen, seed) if values is None else values
    random = np.random.default_rng(seed % 2**64)
    curves, sizes = defaultdict(list), defaultdict(list)
    local: dict[str, list[np.ndarray]] = defaultdict(list)
    for each, part in held_out.by_round(chosen):
        own, row, variable = own_class(values.filter(pc.field("run") == each.run), part)
        shapley = np.zeros((len(part), len(part.variables)))
        shapley[row, variable] = own["value"].to_numpy()
        scores = {"shapley": shapley, **own_scores(each.model, part)}
        for key, curve in deletion_curves(each.model, part, scores, random).items():
            curves[key].append(curve)
        measured = np.zeros(shapley.shape, dtype=bool)
        measured[part.owners, part.variable] = True
        for name, score in scores.items():
            sizes[name].append(np.abs(score).sum(0) / len(chosen))
            local[name] += [np.abs(cells[kept]) for cells, kept in zip(score, measured, strict=True)]
    methods = [_Method(model, name, np.sum(sizes[name], 0), local[name]) for name in sizes]
    return {key: np.vstack(parts) for key, parts in curves.items()}, methods


def _ranked(method: _Method, variables: tuple[str, ...]) -> list[dict[str, Any]]:
    key = {"model": method.model, "method": method.name}
    return [
        {**key, "rank": rank, "variable": variables[index], "importance": method.importance[index]}
        for rank, index in enumerate(np.argsort(-method.importance, kind="stable"), 1)
    ]


def _agreement(first: _Method, second: _Method) -> dict[str, Any]:
    overall = spearman(first.importance, second.importance)
    # At most half the variables, since the top five of six would agree by force.
    top = max(1, min(TOP_VARIABLES, len(first.importance) // 2))
    leaders = [set(np.argsort(-each.importance, kind="stable")[:top]) for each in (first, second)]
    local = []
    if first.model == second.model and first.local and second.local:
        local = [each for each in map(spearman, first.local, second.local) if each is not None]
    return {
        "model": first.model,
        "method": first.name,
        "other_model": second.model,
        "other_method": second.name,
        "spearman": overall,
        "top_overlap": None if overall is None else len(leaders[0] & leaders[1]) / top,
        "local_spearman": np.mean(local) if local else None,
    }


def spearman(first: np.ndarray, second: np.ndarray) -> float | None:
    """The rank correlation, or None if either side ranks everything alike."""
    a, b = (pc.rank_quantile(pa.array(each)).to_numpy() for each in (first, second))
    if len(a) < 2 or not np.ptp(a) or not np.ptp(b):
        return None
    return float(np.corrcoef(a, b)[0, 1])
