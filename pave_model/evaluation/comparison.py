"""Several models on the same folds: figures with intervals, paired differences, curves and subgroups."""

from collections.abc import Mapping
from itertools import combinations
from typing import Any

import numpy as np
import pyarrow as pa

from pave_model.evaluation.bootstrap import draw_counts, interval, resample
from pave_model.evaluation.curves import calibration_slope, curves
from pave_model.evaluation.scored import Scored
from pave_model.metrics import MAIN_METRICS

_INTERVAL = dict.fromkeys(("estimate", "sd", "low", "high"), pa.float64())


class Comparison:
    def __init__(self, models: Mapping[str, Scored], target: str, draws: int = 1000, seed: int = 0) -> None:
        self.models, self.target = models, target
        groups = 1 + max(int(scored.group.max(initial=0)) for scored in models.values())
        self.counts = draw_counts(groups, draws, seed)
        self.figures = {name: resample(scored, target, self.counts) for name, scored in models.items()}

    def metrics(self) -> pa.Table:
        rows: list[dict[str, Any]] = []
        for name, figures in self.figures.items():
            rows += [
                {"model": name, "metric": metric, **interval(values)} for metric, values in figures.items()
            ]
            if self.target == "binary":
                slope = calibration_slope(self.models[name])
                rows.append({"model": name, "metric": "calibration_slope", "estimate": slope})
        return _table(rows, model=pa.string(), metric=pa.string(), **_INTERVAL)

    def differences(self) -> pa.Table:
        """`model` minus `other`, for each pair that was tested in the same rounds."""
        rows = [
            {"model": name, "other": other, "metric": metric, **interval(figures[metric] - others[metric])}
            for (name, figures), (other, others) in combinations(self.figures.items(), 2)
            if figures and np.array_equal(self.models[name].run, self.models[other].run)
            for metric in MAIN_METRICS[self.target]
        ]
        return _table(rows, model=pa.string(), other=pa.string(), metric=pa.string(), **_INTERVAL)

    def curves(self) -> pa.Table:
        rows = [
            {"model": name, **row}
            for name, scored in self.models.items()
            for row in curves(scored, self.target)
        ]
        return _table(
            rows, model=pa.string(), curve=pa.string(), x=pa.float64(), y=pa.float64(), count=pa.int64()
        )

    def subgroups(self, members: Mapping[tuple[str, str], np.ndarray], names: list[str]) -> pa.Table:
        """The first main metric of these models, among the sample ids of each (attribute, value)."""
        metric, rows = MAIN_METRICS[self.target][0], []
        for (attribute, value), ids in members.items():
            for name in names:
                part = self.models[name].where(np.isin(self.models[name].sample_id, ids))
                if figures := resample(part, self.target, self.counts):
                    about = {"attribute": attribute, "value": value, "model": name, "metric": metric}
                    rows.append(
                        {**about, "samples": len(np.unique(part.sample_id)), **interval(figures[metric])}
                    )
        text = dict.fromkeys(("attribute", "value", "model", "metric"), pa.string())
        return _table(rows, **text, samples=pa.int64(), **_INTERVAL)


def _table(rows: list[dict[str, Any]], **columns: pa.DataType) -> pa.Table:
    return pa.Table.from_pylist(rows, pa.schema(columns))
