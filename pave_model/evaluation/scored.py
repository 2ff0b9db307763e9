"""A model's predictions, lined up with the labels and groups of its cohort."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa

from pave_model.files import read_table

SPECIFICITY = 0.9


@dataclass(frozen=True)
class Scored:
    """One row for each time that a sample was tested."""

    sample_id: np.ndarray
    run: np.ndarray
    group: np.ndarray  # the matched set or patient, which the bootstrap keeps whole
    label: np.ndarray
    score: np.ndarray  # one column for each class where there are several
    alert: np.ndarray | None = None  # above the round's threshold for 90% specificity on validation data

    @classmethod
    def of(cls, samples: pa.Table, predictions: pa.Table, validation: pa.Table | None = None) -> Self:
        unit = next(name for name in ("group_id", "subject_id", "sample_id") if name in samples.column_names)
        ids = samples["sample_id"].to_numpy()
        order = np.argsort(ids)
        sample_id = predictions["sample_id"].to_numpy()
        rows = order[np.searchsorted(ids, sample_id, sorter=order)]
        columns = [
            predictions[name].to_numpy() for name in predictions.column_names if name.startswith("score")
        ]
        scored = cls(
            sample_id,
            predictions["run"].to_numpy(),
            np.unique(samples[unit].to_numpy(), return_inverse=True)[1][rows],
            samples["label"].to_numpy()[rows],
            columns[0] if len(columns) == 1 else np.stack(columns, axis=1),
        )
        return scored if validation is None else scored._with_alerts(cls.of(samples, validation))

    @classmethod
    def read(cls, samples: pa.Table, folder: Path, target: str) -> Self:
        """From the folder that `cross_validate` wrote."""
        validation = read_table(folder / "validation.parquet") if target == "binary" else None
        return cls.of(samples, read_table(folder / "predictions.parquet"), validation)

    def where(self, keep: np.ndarray) -> Self:
        parts: dict[str, Any] = {name: part[keep] for name, part in vars(self).items() if part is not None}
        return replace(self, **parts)

    def rounds(self) -> Iterator[Self]:
        return (self.where(self.run == run) for run in np.unique(self.run))

    def _with_alerts(self, validation: Self) -> Self:
        alert = np.zeros(len(self.run), dtype=bool)
        for run in np.unique(self.run):
            controls = validation.score[(validation.run == run) & (validation.label == 0)]
            if len(controls):
                threshold = np.quantile(controls, SPECIFICITY, method="inverted_cdf")
                alert |= (self.run == run) & (self.score > threshold)
        return replace(self, alert=alert)
