"""A table with a row per sample: summaries of each measured variable, demographics, then codes."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from pave_model.data import Dataset
from pave_model.encoding import DEMOGRAPHIC_FEATURES, Encoding, demographic_features

MAX_DENSE_CODES = 256  # with more, the table is a sparse matrix
EVENTS_PER_PART = 1 << 19
CELLS_PER_PART = 1 << 22


class Series:
    """The measurements, grouped by variable and sample. Each summary has a number per group."""

    def __init__(self, starts: np.ndarray, values: np.ndarray, times: np.ndarray) -> None:
        self._starts, self._values, self._times = starts, values, times
        self._sizes = np.diff(starts, append=len(values))
        self._ends = starts + self._sizes - 1

    def _total(self, terms: np.ndarray) -> np.ndarray:
        return np.add.reduceat(terms, self._starts, dtype=float)

    def _mean_where(self, chosen: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
        count = self._total(chosen)
        return np.where(count > 0, self._total(self._values * chosen) / np.maximum(count, 1), otherwise)

    def measured(self) -> np.ndarray:
        return np.ones(len(self._starts))

    def count(self) -> np.ndarray:
        return np.log1p(self._sizes)

    def minimum(self) -> np.ndarray:
        return np.minimum.reduceat(self._values, self._starts)

    def maximum(self) -> np.ndarray:
        return np.maximum.reduceat(self._values, self._starts)

    @cached_property
    def _mean(self) -> np.ndarray:
        return self._total(self._values) / self._sizes

    def mean(self) -> np.ndarray:
        return self._mean

    def deviation(self) -> np.ndarray:
        return np.sqrt(
            self._total(np.square(self._values - np.repeat(self._mean, self._sizes))) / self._sizes
        )

    def total(self) -> np.ndarray:
        return self._mean * self._sizes

    def first(self) -> np.ndarray:
        return self._values[self._starts]

    def last(self) -> np.ndarray:
        return self._values[self._ends]

    def previous(self) -> np.ndarray:
        return self._values[np.maximum(self._ends - 1, self._starts)]

    def change(self) -> np.ndarray:
        return self.last() - self.first()

    def first_quarter(self) -> np.ndarray:
        return self._mean_where(self._times > 3 / 4, self.first())

    def last_quarter(self) -> np.ndarray:
        return self._mean_where(self._times < 1 / 4, self.last())

    def recent(self) -> np.ndarray:
        """The mean over the window's last twelfth."""
        return self._mean_where(self._times < 1 / 12, self.last())

    def staleness(self) -> np.ndarray:
        return self._times[self._ends]

    def first_seen(self) -> np.ndarray:
        return self._times[self._starts]

    def recent_count(self) -> np.ndarray:
        """A count in which a measurement's weight falls by e for each quarter of the window."""
        return self._total(np.exp(-4 * self._times))

    @cached_property
    def _before_last(self) -> np.ndarray:
        return self._times - np.repeat(self.staleness(), self._sizes)

    def weighted(self) -> np.ndarray:
        """The mean under the weights of `recent_count`."""
        weights = np.exp(-4 * self._before_last)
        return self._total(self._values * weights) / self._total(weights)

    def late_minimum(self) -> np.ndarray:
        """Within a quarter of the window before the variable's last measurement."""
        return np.minimum.reduceat(np.where(self._before_last < 1 / 4, self._values, np.inf), self._starts)

    def late_maximum(self) -> np.ndarray:
        return np.maximum.reduceat(np.where(self._before_last < 1 / 4, self._values, -np.inf), self._starts)

    def departure(self) -> np.ndarray:
        return self.last() - self._mean

    def step(self) -> np.ndarray:
        """The mean distance from one measurement to the next."""
        steps = np.abs(np.diff(self._values, prepend=0))
        steps[self._starts] = 0
        return self._total(steps) / np.maximum(self._sizes - 1, 1)

    @cached_property
    def _sorted(self) -> np.ndarray:
        group = np.repeat(np.arange(len(self._starts)), self._sizes)
        return np.sort(group + 1j * self._values).imag

    def _quantile(self, share: float) -> np.ndarray:
        place = (self._sizes - 1) * share
        below, above = (self._sorted[self._starts + end(place).astype(int)] for end in (np.floor, np.ceil))
        return below + (above - below) * (place % 1)

    def low_decile(self) -> np.ndarray:
        return self._quantile(0.1)

    def median(self) -> np.ndarray:
        return self._quantile(0.5)

    def high_decile(self) -> np.ndarray:
        return self._quantile(0.9)


EXTREMES = ("minimum", "maximum", "measured")
RICH = (
    *("minimum", "maximum", "mean", "deviation", "count", "first", "last", "previous"),
    *("first_quarter", "last_quarter", "recent", "staleness"),
)


def summary_table(data: Dataset, encoding: Encoding, summaries: Sequence[str], missing: float) -> Any:
    """All of `data` as float32: an array, or with many codes, a CSR matrix."""
    parts = summary_parts(data, encoding, summaries, missing)
    if len(encoding.boolean) <= MAX_DENSE_CODES:
        return np.concatenate(list(parts))
    return sparse.vstack([sparse.csr_matrix(part) for part in parts], format="csr")


def summary_parts(
    data: Dataset, encoding: Encoding, summaries: Sequence[str], missing: float
) -> Iterator[np.ndarray]:
    """The table as consecutive arrays of bounded size; at least one."""
    for _, part in bounded_parts(data, table_width(encoding, summaries)):
        yield _rows(encoding.known(part), encoding, summaries, missing)


def bounded_parts(data: Dataset, cells_per_sample: int) -> Iterator[tuple[int, Dataset]]:
    """Consecutive samples in parts of bounded size, each with its first row; at least one part."""
    most = max(1, CELLS_PER_PART // cells_per_sample)
    start = 0
    while True:
        fitting = np.searchsorted(data.offsets, data.offsets[start] + EVENTS_PER_PART)
        end = min(start + most, int(fitting), len(data))
        yield start, data if end - start == len(data) else data.take(slice(start, end))
        if (start := end) == len(data):
            return


def table_width(encoding: Encoding, summaries: Sequence[str]) -> int:
    return len(encoding.measured) * len(summaries) + DEMOGRAPHIC_FEATURES + len(encoding.boolean)


def summary_block(
    data: Dataset, encoding: Encoding, summaries: Sequence[str], missing: float, count: int
) -> np.ndarray:
    """[samples, count, summaries] for the first `count` tokens. `data` holds known events only."""
    tokens, owner = encoding.tokens(data), data.owners
    # Stable, so each group stays in order of time. On the narrowest integers it is a radix sort.
    order = np.argsort(np.minimum(tokens, count).astype(np.min_scalar_type(count)), kind="stable")
    order = order[: (tokens < count).sum()]
    groups = owner[order] * count + tokens[order]
    starts = np.flatnonzero(np.diff(groups, prepend=-1))
    series = Series(starts, encoding.values(data, tokens)[order], encoding.times(data)[order])
    block = np.full((len(data) * count, len(summaries)), missing, dtype=np.float32)
    block[groups[starts]] = np.stack([getattr(series, name)() for name in summaries], axis=1)
    return block.reshape(len(data), count, len(summaries))


def _rows(data: Dataset, encoding: Encoding, summaries: Sequence[str], missing: float) -> np.ndarray:
    measured, tokens = len(encoding.measured), encoding.tokens(data)
    is_code = tokens >= measured
    block = summary_block(data, encoding, summaries, missing, measured)
    codes = np.zeros((len(data), len(encoding.boolean)), dtype=np.float32)
    np.add.at(codes, (data.owners[is_code], tokens[is_code] - measured), np.float32(1))
    block = block.reshape(len(data), measured * len(summaries))
    return np.concatenate([block, demographic_features(data), np.log1p(codes)], axis=1)


def dense(table: Any) -> np.ndarray:
    array: np.ndarray = table.toarray() if sparse.issparse(table) else table
    return array


def variable_shares(per_column: np.ndarray, encoding: Encoding, summaries: Sequence[str]) -> dict[str, float]:
    """Each variable's share of a total that has a term for each column of the table."""
    measured = len(encoding.measured)
    block, _, codes = np.split(per_column, np.cumsum([measured * len(summaries), DEMOGRAPHIC_FEATURES]))
    names, totals = encoding.by_variable(np.append(block.reshape(measured, len(summaries)).sum(1), codes))
    return dict(zip(names, (totals / (per_column.sum() or 1)).tolist(), strict=True))
