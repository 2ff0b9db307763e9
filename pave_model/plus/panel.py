"""Event streams as a panel: summaries of each variable's level, trend and timing."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from pave_model.data import Dataset
from pave_model.encoding import Encoding
from pave_model.tabular.summaries import summary_block

LEVEL = (
    *("last", "previous", "recent", "weighted", "late_minimum", "late_maximum"),
    *("minimum", "low_decile", "median", "high_decile", "maximum", "total"),
)
TREND = ("departure", "change", "step", "deviation")
TIMING = ("count", "recent_count", "staleness", "first_seen", "measured")
SUMMARIES = (*LEVEL, *TREND, *TIMING)
ASPECT = np.repeat(np.arange(3), [len(LEVEL), len(TREND), len(TIMING)])  # of each summary
MOST_PANEL_CODES = 64
_ROUNDING = 1e-6  # as a share of a variable's level


@dataclass(frozen=True)
class Panel(Encoding):
    """The measured variables and the commonest codes each have a slot. Other codes are rare."""

    @classmethod
    def fit(cls, train: Dataset) -> Self:
        panel = super().fit(train)
        counts = panel._codes_from(train, len(panel.measured)).sum(0)
        return replace(panel, boolean=[panel.boolean[code] for code in np.argsort(-counts, kind="stable")])

    @property
    def slots(self) -> list[str]:
        return self.measured + self.boolean[:MOST_PANEL_CODES]

    @property
    def rare(self) -> list[str]:
        return self.boolean[MOST_PANEL_CODES:]

    def values(self, data: Dataset, tokens: np.ndarray) -> np.ndarray:
        return np.nan_to_num(data.value)

    def summaries(self, data: Dataset) -> np.ndarray:
        """[samples, slots, SUMMARIES], NaN where not measured. `data` holds known events only."""
        with np.errstate(over="ignore"):
            block = summary_block(data, self, SUMMARIES, np.nan, len(self.slots))
        # Ranks would blow up the rounding error that a constant series leaves in its trend.
        trend, noise = block[..., ASPECT == 1], _ROUNDING * np.abs(block[..., :1])
        block[..., ASPECT == 1] = np.where(np.abs(trend) < noise, 0, trend)
        return block

    def rare_codes(self, data: Dataset) -> sparse.csr_array:
        """[samples, rare], 1 where the code occurs. `data` holds known events only."""
        return self._codes_from(data, len(self.slots))

    def _codes_from(self, data: Dataset, first: int) -> sparse.csr_array:
        column = self.tokens(data) - first
        cells = data.owners[column >= 0], column[column >= 0]
        shape = len(data), len(self.measured) + len(self.boolean) - first
        return sparse.csr_array((np.ones(len(cells[0]), np.float32), cells), shape).sign()
