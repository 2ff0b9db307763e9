"""The fitted effects: arrays that turn a panel into a logit, and split it among findings."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from pave_model.data import Dataset
from pave_model.encoding import demographic_features
from pave_model.plus.curves import Components, Curves
from pave_model.plus.evidence import fit_weights
from pave_model.plus.panel import ASPECT
from pave_model.plus.regression import Regression

_ASPECTS = ASPECT.max() + 1


def demographic_columns(data: Dataset) -> np.ndarray:
    features = demographic_features(data)
    return np.column_stack([features, np.square(features[:, 0]) / 3])


@dataclass(frozen=True)
class Effects:
    """Every term averages 0 over the training controls, so `baseline` is their mean logit.

    `components` holds one for each slot, which is that slot's single effect, then those that form pairs.
    """

    curves: Curves
    components: Components
    baseline: np.ndarray  # [1]
    demographic: np.ndarray
    demographic_means: np.ndarray
    rare: np.ndarray
    rare_means: np.ndarray
    pair: np.ndarray  # [paired, paired]
    pair_means: np.ndarray  # of each cell's term

    @classmethod
    def fit(cls, train: Dataset, table: np.ndarray, rare: sparse.csr_array, width: int) -> Self:
        is_control = train.labels == 0
        curves = Curves.fit(table, is_control)
        found = Components.fit(curves, table)
        demographics = demographic_columns(train)
        means, count, slots = demographics[is_control].mean(0), len(found.slot), table.shape[1]
        columns = np.hstack([found.values(curves, table), demographics - means])
        # Demographics count as one more slot, with an aspect of its own.
        slot, aspect = (
            np.append(each, [extra] * len(means))
            for each, extra in ((found.slot, slots), (found.aspect, _ASPECTS))
        )
        problem = Regression(columns, rare, train.labels, columns[:, :0])
        weights, paired = fit_weights(problem, [slot, aspect, slot * (_ASPECTS + 1) + aspect], count, width)

        singles = np.zeros((slots, *found.loadings.shape[1:]), np.float32)
        np.add.at(singles, found.slot, found.loadings * weights.single[:count, None, None])
        components = Components(
            np.append(np.arange(slots), found.slot[paired]),
            np.append(np.full(slots, -1), found.aspect[paired]),
            np.concatenate([singles, found.loadings[paired]]),
        )
        logits = Regression(columns, rare, train.labels, columns[:, paired]).logits(weights)
        controls = columns[:, paired][is_control].astype(float)
        return cls(
            curves,
            components,
            baseline=logits[is_control].mean(dtype=float, keepdims=True),
            demographic=weights.single[count:],
            demographic_means=means,
            rare=weights.rare.astype(float),
            rare_means=rare.T @ (is_control / is_control.sum()),
            pair=weights.pair.astype(float),
            pair_means=weights.pair * (controls.T @ controls) / len(controls),
        )

    @property
    def slots(self) -> int:
        return len(self.curves.means)

    def of_demographics(self, data: Dataset) -> np.ndarray:
        return (demographic_columns(data) - self.demographic_means).astype(float) @ self.demographic

    def of_components(self, values: np.ndarray) -> np.ndarray:
        """The sum of all effects for each row of [samples, components], if no rare code occurs."""
        singles, paired = np.hsplit(values.astype(float), [self.slots])
        pairs = np.einsum("ij,ij->i", paired @ self.pair, paired) - self.pair_means.sum()
        return singles.sum(1) + pairs - self.rare @ self.rare_means

    def by_finding(self, terms: np.ndarray, finding: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """One sample's single and pair effects, from its `terms` and each [slot, summary]'s finding."""
        slot, aspect = self.components.slot, self.components.aspect
        cells = (finding[slot] * len(slot) + np.arange(len(slot))[:, None]).ravel()
        # A finding takes an equal share of the controls' mean for each summary that it holds.
        held = (aspect[:, None] == ASPECT) / np.bincount(ASPECT)[ASPECT]
        values, shares = (
            np.bincount(cells, each.ravel(), count * len(slot)).reshape(count, -1) for each in (terms, held)
        )
        paired, shares = values[:, self.slots :], shares[:, self.slots :]
        pairs = paired @ self.pair @ paired.T - shares @ self.pair_means @ shares.T
        # A finding's product with itself is part of its own effect.
        singles = values[:, : self.slots].sum(1) + pairs.diagonal()
        np.fill_diagonal(pairs, 0)
        return singles, pairs
