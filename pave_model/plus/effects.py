"""The fitted effects: arrays that turn a panel into a logit, and split it among findings."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from pave_model.data import Dataset
from pave_model.encoding import demographic_features
from pave_model.plus.curves import Components, Curves
from pave_model.plus.evidence import fit_weights
from pave_model.plus.regression import Regression

REFERENCE_SHARE = 0.25


def demographic_columns(data: Dataset) -> np.ndarray:
    features = demographic_features(data)
    return np.column_stack([features, np.square(features[:, 0]) / 3])


@dataclass(frozen=True)
class Effects:
    """Every term averages 0 over the training controls, so `baseline` is their mean logit.

    `components` holds one for each slot, which is that slot's single effect, then those that form pairs.
    Pairs multiply distances from `reference`, where a variable is normal. So a single effect is that of
    a finding among normal ones, and a pair's is what two findings add to their single effects.
    """

    curves: Curves
    components: Components
    baseline: np.ndarray  # [1]
    demographic: np.ndarray
    demographic_means: np.ndarray
    rare: np.ndarray
    rare_means: np.ndarray
    reference: np.ndarray  # [paired, summaries]
    pair: np.ndarray  # [paired, paired], 0 within a slot
    pair_means: np.ndarray  # of each cell's term

    @classmethod
    def fit(
        cls, train: Dataset, table: np.ndarray, rare: sparse.csr_array, abnormal: np.ndarray, width: int
    ) -> Self:
        """`abnormal` is [samples, slots], and counts the summaries that are not normal."""
        is_control, slots = train.labels == 0, table.shape[1]
        curves = Curves.fit(table, is_control)
        found = Components.fit(curves, table)
        demographics = demographic_columns(train)
        means = demographics[is_control].mean(0)
        columns = np.hstack([found.values(curves, table), demographics - means])
        problem = Regression(columns, rare, train.labels, columns[:, :0])
        weights, chosen = fit_weights(problem, found.slot, found.aspect, width)
        logits = Regression(columns, rare, train.labels, columns[:, chosen]).logits(weights)

        paired = found.take(chosen)
        reference = _reference(paired, curves, table[is_control], abnormal[is_control])
        # Moving the pairs' origin to the reference leaves a linear term, which joins the single effects.
        single, demographic = np.split(weights.single, [len(found.slot)])
        single[chosen] += 2 * weights.pair @ reference.sum(1)
        loadings = np.zeros((slots, *found.loadings.shape[1:]), np.float32)
        np.add.at(loadings, found.slot, found.loadings * single[:, None, None])
        distances = columns[:, chosen][is_control] - reference.sum(1)
        return cls(
            curves,
            Components(
                np.append(np.arange(slots), paired.slot),
                np.append(np.full(slots, -1), paired.aspect),
                np.concatenate([loadings, paired.loadings]),
            ),
            baseline=logits[is_control].mean(dtype=float, keepdims=True),
            demographic=demographic,
            demographic_means=means,
            rare=weights.rare.astype(float),
            rare_means=rare.T @ (is_control / is_control.sum()),
            reference=reference,
            pair=weights.pair.astype(float),
            pair_means=weights.pair * (distances.T @ distances) / len(distances),
        )

    @property
    def slots(self) -> int:
        return len(self.curves.means)

    def of_demographics(self, data: Dataset) -> np.ndarray:
        return (demographic_columns(data) - self.demographic_means).astype(float) @ self.demographic

    def of_components(self, values: np.ndarray) -> np.ndarray:
        """The sum of all effects for each row of [samples, components], if no rare code occurs."""
        distances = values[:, self.slots :] - self.reference.sum(1)
        pairs = (distances @ self.pair * distances).sum(1) - self.pair_means.sum()
        return values[:, : self.slots].sum(1, dtype=float) + pairs - self.rare @ self.rare_means

    def split(self, terms: np.ndarray, finding: np.ndarray, count: int) -> tuple[np.ndarray, ...]:
        """From one sample's `terms`, and the finding of each [slot, summary], among `count`.

        Returns each finding's single effect, the pair effects as [slots, slots], and how strongly
        each finding takes part in those.
        """
        singles = np.bincount(finding.ravel(), terms[: self.slots].ravel(), count)
        slot, member = self.components.slot[self.slots :], self._member
        distances = terms[self.slots :] - self.reference
        own = member * distances.sum(1)  # [slots, paired]
        pulls = own @ self.pair
        cells = finding[slot] * len(slot) + np.arange(len(slot))[:, None]
        parts = np.bincount(cells.ravel(), distances.ravel(), count * len(slot)).reshape(count, len(slot))
        return singles, pulls @ own.T - self._slot_means, np.abs(parts @ pulls.T).sum(1)

    @cached_property
    def _member(self) -> np.ndarray:
        return 1.0 * (np.arange(self.slots)[:, None] == self.components.slot[self.slots :])

    @cached_property
    def _slot_means(self) -> np.ndarray:
        return self._member @ self.pair_means @ self._member.T


def _reference(paired: Components, curves: Curves, table: np.ndarray, abnormal: np.ndarray) -> np.ndarray:
    """Each component's mean terms among the controls in whom its variable is the most normal."""
    reference = np.zeros(paired.loadings.shape[:2])
    for slot, own in paired.by_slot():
        normal = abnormal[:, slot] <= np.quantile(abnormal[:, slot], REFERENCE_SHARE)
        reference[own] = (paired.loadings[own] * curves.of(slot, table[normal, slot]).mean(0)).sum(-1)
    return reference
