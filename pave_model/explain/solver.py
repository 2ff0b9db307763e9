"""Shapley values by Kernel SHAP's weighted regression, which is exact when it sees every coalition.

Each coalition comes with its complement. Only the difference of the two bears on the values,
and the pairing cancels the noise that interactions between two players would add.
"""

from dataclasses import dataclass
from functools import cache
from math import comb

import numpy as np

EXACT_PLAYERS = 12
PAIRS_PER_PLAYER = 4  # sampled by default, besides each player alone
FEWEST_PAIRS = 64


@dataclass(frozen=True)
class Design:
    """The coalitions to score, and the linear map from their worths to Shapley values."""

    masks: np.ndarray  # [coalitions, players]: nobody, everybody, some coalitions, their complements
    centred: np.ndarray  # [pairs, players]: each pair's first mask, less its mean
    solution: np.ndarray  # [players, pairs]
    sampled: int  # the last pairs, which were drawn at random

    def solve(self, worths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Values and their standard errors as [players, outputs], from worths as [coalitions, outputs]."""
        pairs, players = self.centred.shape
        total = worths[1] - worths[0]
        size = self.masks[2 : 2 + pairs].sum(1, keepdims=True) / players
        # An even split adds up exactly. The regression only moves value between the players.
        rest = (worths[2 : 2 + pairs] - worths[2 + pairs :]) / 2 - (size - 0.5) * total
        moved = self.solution @ rest
        drawn = slice(pairs - self.sampled, pairs)
        centred, solution = self.centred[drawn], self.solution[:, drawn]
        # The jackknife: how far each value would move if a sampled pair were left out.
        leverage = (centred * solution.T).sum(1, keepdims=True)
        residuals = (rest[drawn] - centred @ moved) / (1 - leverage)
        return total / max(players, 1) + moved, np.sqrt(solution**2 @ residuals**2)


def design(players: int, random: np.random.Generator, pairs: int | None = None) -> Design:
    """Every coalition of up to EXACT_PLAYERS; above that, each player alone and `pairs` at random."""
    pairs = pairs or max(FEWEST_PAIRS, PAIRS_PER_PLAYER * players)
    if players <= EXACT_PLAYERS or pairs + players >= 2 ** (players - 1):
        return _exact_design(players)
    sizes = np.arange(2, players - 1)
    mass = _kernel_mass(players, sizes)
    drawn = random.choice(sizes, pairs, p=mass / mass.sum())
    members = random.permuted(np.arange(players) < drawn[:, None], axis=1)
    weights = np.repeat([2 * _kernel_mass(players, 1) / players, mass.sum() / pairs], [players, pairs])
    return _design(np.vstack([np.eye(players, dtype=bool), members]), weights, pairs)


def _kernel_mass(players: int, size: np.ndarray | int) -> np.ndarray:
    """The Shapley kernel, summed over the coalitions of one size."""
    return np.asarray((players - 1) / (size * (players - size)))


@cache
def _exact_design(players: int) -> Design:
    # Without the last player, so that each pair appears once.
    numbers = np.arange(1, 2 ** max(players - 1, 0))
    members = (numbers[:, None] >> np.arange(players) & 1).astype(bool)
    sizes = members.sum(1)
    coalitions = np.array([comb(players, size) for size in range(players + 1)])
    return _design(members, _kernel_mass(players, sizes) / coalitions[sizes], sampled=0)


def _design(members: np.ndarray, weights: np.ndarray, sampled: int) -> Design:
    players = members.shape[1]
    centred = members - members.sum(1, keepdims=True) / players
    weighted = centred.T * weights
    # The added ones pin the sum of the solution to zero, the one direction that `centred` lacks.
    solution = np.linalg.solve(weighted @ centred + 1, weighted)
    ends = np.repeat([[False], [True]], players, axis=1)
    return Design(np.vstack([ends, members, ~members]), centred, solution, sampled)
