"""Smooth curves of each summary, and their principal components within a slot's aspect."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from pave_model.plus.panel import ASPECT, SUMMARIES

QUANTILES = 128
RANK_WAVES, SCALE_WAVES = 4, 6  # cosines over a summary's rank, and over its standard score
WAVES = RANK_WAVES + SCALE_WAVES
MOST_COMPONENTS = 3072  # the evidence takes a matrix of this size squared
_MOST_DEVIATIONS = 4
_PER_ASPECT, _FAINTEST = 24, 0.003  # the second as a share of the aspect's first component
_EMPHASIS = {
    **{"last": 1.3, "departure": 1.2, "step": 1.4, "staleness": 1.3, "recent_count": 1.3, "measured": 6.7},
    **dict.fromkeys(("previous", "minimum", "maximum", "change"), 0.8),
}
# Faster waves are smaller, so under one prior variance a wiggly effect needs more evidence.
_HEIGHTS = np.outer(
    [_EMPHASIS.get(name, 1) / np.sqrt(len(SUMMARIES)) for name in SUMMARIES],
    np.append(1 / np.arange(1, RANK_WAVES + 1), 2 / np.arange(1, SCALE_WAVES + 1)),
).astype(np.float32)


@dataclass(frozen=True)
class Curves:
    """Each curve averages 0 over the training controls, and is 0 where its variable was not measured.

    The exception is the curve of "measured", which alone carries the fact of absence.
    """

    quantiles: np.ndarray  # [slots, summaries, QUANTILES]
    means: np.ndarray  # [slots, summaries, WAVES]

    @classmethod
    def fit(cls, table: np.ndarray, is_control: np.ndarray) -> Self:
        shares = (np.arange(QUANTILES) + 0.5) / QUANTILES
        quantiles = np.empty((*table.shape[1:], QUANTILES), np.float32)
        for slot, values in enumerate(table.swapaxes(0, 1)):
            ordered = np.sort(np.nan_to_num(values[~np.isnan(values[:, 0])]), axis=0)
            quantiles[slot] = ordered[(shares * len(ordered)).astype(int)].T
        raw = cls(quantiles, np.zeros((*table.shape[1:], WAVES), np.float32))
        means = np.zeros_like(raw.means)
        for slot, values in enumerate(table[is_control].swapaxes(0, 1)):
            means[slot] = raw.of(slot, values).sum(0) / max(1, np.isfinite(values[:, -1]).sum())
            means[slot, -1] *= np.isfinite(values[:, -1]).mean()
        return replace(raw, means=means)

    def of(self, slot: int, values: np.ndarray) -> np.ndarray:
        """[samples, summaries, WAVES] from one slot's [samples, summaries]."""
        seen, quantiles = ~np.isnan(values[:, -1]), self.quantiles[slot]
        own = values[seen]
        # The mean of both sides puts a run of ties at its middle.
        ranks = [
            knots.searchsorted(column, "left") + knots.searchsorted(column, "right")
            for knots, column in zip(quantiles, own.T, strict=True)
        ]
        spread = quantiles.std(1, dtype=float)
        scores = (own.clip(quantiles[:, 0], quantiles[:, -1]) - quantiles.mean(1, dtype=float)) / np.where(
            spread > 0, spread, np.inf
        )
        positions = np.transpose(ranks) / (2 * QUANTILES), (scores / _MOST_DEVIATIONS + 1).clip(0, 2) / 2
        angles = [
            position.astype(np.float32)[..., None] * np.arange(1, count + 1, dtype=np.float32) * np.pi
            for position, count in zip(positions, (RANK_WAVES, SCALE_WAVES), strict=True)
        ]
        waves = np.cos(np.concatenate(angles, -1)) * (spread > 0)[:, None]
        waves[:, -1, 0] = 1
        curves = np.zeros((len(values), len(SUMMARIES), WAVES), np.float32)
        curves[:, -1] = -self.means[slot, -1]
        curves[seen] = waves * _HEIGHTS - self.means[slot]
        return curves


@dataclass(frozen=True)
class Components:
    """Weighted sums of one slot's curves. They stay sums over summaries, so they split by finding."""

    slot: np.ndarray
    aspect: np.ndarray
    loadings: np.ndarray  # [components, summaries, WAVES]

    @classmethod
    def fit(cls, curves: Curves, table: np.ndarray) -> Self:
        """Uncorrelated within an aspect. Summaries overlap so much that few keep nearly all the variance."""
        found = []
        for slot, values in enumerate(table.swapaxes(0, 1)):
            own = curves.of(slot, values)
            for aspect in np.unique(ASPECT):
                columns = own[:, aspect == ASPECT].reshape(len(own), -1)
                variances, directions = np.linalg.eigh((columns.T @ columns).astype(float) / len(own))
                for index in np.flatnonzero(variances > _FAINTEST * max(variances[-1], 0.1))[-_PER_ASPECT:]:
                    loading = np.zeros(own.shape[1:], np.float32)
                    loading[aspect == ASPECT] = directions[:, index].reshape(-1, WAVES)
                    found.append((variances[index], slot, aspect, loading))
        found = sorted(found, key=lambda each: -each[0])[:MOST_COMPONENTS]
        slots, aspects = (np.array([each[part] for each in found], dtype=np.int64) for part in (1, 2))
        loadings = np.array([each[3] for each in found], dtype=np.float32)
        return cls(slots, aspects, loadings.reshape(-1, len(SUMMARIES), WAVES))

    def take(self, chosen: np.ndarray) -> Self:
        return type(self)(self.slot[chosen], self.aspect[chosen], self.loadings[chosen])

    def by_slot(self) -> Iterator[tuple[int, np.ndarray]]:
        return ((slot, np.flatnonzero(self.slot == slot)) for slot in np.unique(self.slot))

    def values(self, curves: Curves, table: np.ndarray) -> np.ndarray:
        """[samples, components]."""
        values = np.zeros((len(table), len(self.slot)), np.float32)
        for slot, own in self.by_slot():
            values[:, own] = np.tensordot(
                curves.of(slot, table[:, slot]), self.loadings[own], ((1, 2), (1, 2))
            )
        return values

    def terms(self, curves: Curves, table: np.ndarray) -> np.ndarray:
        """[samples, components, summaries], whose last axis adds up to `values`."""
        terms = np.zeros((len(table), len(self.slot), len(SUMMARIES)), np.float32)
        for slot, own in self.by_slot():
            by_summary = curves.of(slot, table[:, slot]).swapaxes(0, 1) @ self.loadings[own].transpose(
                1, 2, 0
            )
            terms[:, own] = by_summary.transpose(1, 2, 0)
        return terms
