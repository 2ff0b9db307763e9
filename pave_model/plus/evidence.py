"""Prior variances from the training data: which variables matter, and which pairs stand out."""

from dataclasses import replace

import numpy as np
from scipy import linalg, optimize, special

from pave_model.plus.panel import ASPECT
from pave_model.plus.regression import Regression, Weights

UPDATES = 3  # more of them fit the priors to noise
PAIR_SHARE = 0.5  # the prior variance of all pairs together, over that of all single findings
PAIR_FOCUS = 0.5  # pairs follow their parts' prior variances to this power
SCREENED = 512  # the columns whose products are tested
STANDOUT_ROOM = 100  # two slots' prior variance, over that explained by their best product
_LOGIT_VARIANCE = (1e-2, 25.0)  # keeps the prior finite on separable labels, and alive on random ones


def fit_weights(
    problem: Regression, slot: np.ndarray, aspect: np.ndarray, width: int
) -> tuple[Weights, np.ndarray]:
    """The weights, and the columns that form pairs.

    `slot` and `aspect` describe the first columns. The rest, the demographics, form no pairs.
    """
    squares = np.einsum("ij,ij->j", problem.columns, problem.columns) / len(problem.labels) + 1e-12
    rest = np.zeros(len(squares) - len(slot), dtype=np.int64)
    groupings = [np.append(each + 1, rest) for each in (slot, aspect, slot * (ASPECT.max() + 1) + aspect)]
    single, rare, weights, doubt = _single_priors(problem, groupings, squares)

    budget, squares = PAIR_SHARE * (single @ squares), squares[: len(slot)]
    focus = single[: len(slot)] ** PAIR_FOCUS
    spread = np.bincount(slot, squares) + 1e-12
    # A product that stands out shows that two slots interact, but seldom how: all their products get room.
    room = STANDOUT_ROOM * _standouts(problem, weights, slot, squares) / np.outer(spread, spread)
    merit = squares * (budget * focus / max(focus @ squares, 1e-12) + (room @ spread)[slot])
    paired = np.argsort(-merit, kind="stable")[:width]
    share = focus[paired] / (focus[paired] @ squares[paired])
    pair = budget * np.outer(share, share) + room[np.ix_(slot[paired], slot[paired])]
    pair[slot[paired, None] == slot[paired]] = 0
    problem = replace(problem, paired=problem.columns[:, paired])
    return _moderated(problem, problem.solve(single, rare, pair, weights), doubt), paired


def _moderated(problem: Regression, weights: Weights, doubt: float) -> Weights:
    """The most probable weights are too sure of themselves.

    Averaging the risk over a logit of variance `doubt` amounts to shrinking that logit. One factor
    for everybody keeps the model additive; the intercept then restores the mean risk.
    """
    factor = float(1 / np.sqrt(1 + np.pi / 8 * doubt))
    weights = Weights(*(each * factor for each in weights))
    logits, reach = problem.logits(weights), problem.labels.mean()
    shift = optimize.brentq(lambda by: special.expit(logits + by).mean() - reach, -1e3, 1e3)
    return weights._replace(intercept=weights.intercept + shift)


def _single_priors(
    problem: Regression, groupings: list[np.ndarray], squares: np.ndarray
) -> tuple[np.ndarray, np.ndarray, Weights, float]:
    """The priors of columns and rare codes, the weights under them, and a logit's posterior variance.

    A column's variance is a product, with a factor for its group under each of `groupings`.
    MacKay's update moves each factor towards its group's squared weights per weight that the data fix.
    """
    factors = [np.ones(groups.max() + 1) for groups in groupings]
    single = np.full(len(squares), 1 / max(squares.sum(), 1))
    rare = np.full(problem.rare.shape[1], 0.1)
    scale, no_pairs = single[0], np.zeros((0, 0))
    weights = problem.solve(single, rare, no_pairs, None)
    risk = special.expit(problem.logits(weights))
    noise = (risk * (1 - risk)).astype(np.float32)
    weighted = problem.columns * np.sqrt(noise)[:, None]
    curvature = weighted.T @ weighted  # costly, and it changes little, so the first one is kept
    for _ in range(UPDATES):
        fixed, moved = _determined(curvature, single), weights.single**2 / single
        growth = (moved.sum() + 1e-3) / (fixed.sum() + 1e-3)
        for factor, groups in zip(factors, groupings, strict=True):
            pull = np.sqrt(factor)  # towards 1, with the force of one weight
            factor *= (np.bincount(groups, moved) / growth + 1 / pull) / (np.bincount(groups, fixed) + pull)
        relative = np.prod([factor[groups] for factor, groups in zip(factors, groupings, strict=True)], 0)
        scale = np.clip(scale * growth, *np.divide(_LOGIT_VARIANCE, max(relative @ squares, 1)))
        single = scale * relative
        # Rare codes seldom occur together, so each one's own curvature will do.
        support = rare * (problem.rare.T @ noise)
        rare = rare * ((weights.rare**2 / rare).sum() + 1) / ((support / (1 + support)).sum() + 1)
        weights = problem.solve(single, rare, no_pairs, weights)
    return single, rare, weights, fixed.sum() / noise.sum()


def _determined(curvature: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """For each weight, the share of its prior variance that the data remove."""
    spread = np.sqrt(variances).astype(np.float32)
    precision = curvature * spread * spread[:, None]
    precision.flat[:: len(spread) + 1] += 1 + 1e-6 * precision.diagonal().max()
    root = linalg.cholesky(precision.T, lower=True, overwrite_a=True, check_finite=False)
    inverse, _ = linalg.lapack.strtri(root, lower=True, overwrite_c=True)
    return np.maximum(1 - np.einsum("ij,ij->j", inverse, inverse), 0)


def _standouts(problem: Regression, weights: Weights, slot: np.ndarray, squares: np.ndarray) -> np.ndarray:
    """[slots, slots]: the logit variance of a product of their columns that fits the errors far beyond chance.

    Without this, a pair whose parts say nothing alone would get almost no prior variance.
    """
    screened = np.argsort(-squares, kind="stable")[:SCREENED]
    columns, owner = problem.columns[:, screened], slot[screened]
    risk = special.expit(problem.logits(weights)).astype(np.float32)
    errors, squared = problem.labels.astype(np.float32) - risk, np.square(columns)
    slope = (columns.T * errors) @ columns
    # The larger of the expected and the observed scatter, so that a few odd samples cannot stand out.
    scatter = np.maximum(*((squared.T * each) @ squared for each in (risk * (1 - risk), errors**2))) + 1e-12
    stands_out = (slope**2 / scatter > 2 * np.log(slope.size + 1)) & (owner[:, None] != owner)
    explained = stands_out * (slope / scatter) ** 2 * np.outer(squares[screened], squares[screened])
    largest = np.zeros((slot.max(initial=-1) + 1,) * 2)
    np.maximum.at(largest, np.ix_(owner, owner), explained)
    return largest
