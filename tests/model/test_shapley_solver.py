"""The solver on games whose Shapley values are known, and the four axioms."""

from itertools import permutations

import numpy as np
import pytest

from pave_model.explain.solver import design


def solve(game, players, seed=0, pairs=None):
    plan = design(players, np.random.default_rng(seed), pairs)
    values, errors = plan.solve(game(plan.masks)[:, None].astype(float))
    return values[:, 0], errors[:, 0]


def random_game(players, seed):
    worths = np.random.default_rng(seed).normal(size=2**players)
    return lambda masks: worths[masks @ 2 ** np.arange(players)]


def teams_game(players):
    """Each team earns its prize when all its members are present, and they share it evenly."""
    random = np.random.default_rng(0)
    teams = random.permuted(np.arange(players) < random.integers(1, 6, (60, 1)), axis=1)
    prizes = random.normal(size=len(teams))
    return lambda masks: (~masks @ teams.T == 0) @ prizes, prizes / teams.sum(1) @ teams


@pytest.mark.parametrize("players", range(6))
def test_values_are_the_mean_marginal_contribution_over_all_orders(players):
    game, orders = random_game(players, 0), list(permutations(range(players)))
    expected = np.zeros(players)
    for order in orders:
        expected += np.diff(game(np.array(order) < np.arange(players + 1)[:, None]))[list(order)]
    values, errors = solve(game, players)
    np.testing.assert_allclose(values, expected / len(orders), atol=1e-12)
    assert not errors.any()


def test_twelve_players_are_exact_and_thirteen_are_sampled():
    game, expected = teams_game(12)
    np.testing.assert_allclose(solve(game, 12)[0], expected, atol=1e-12)
    game, expected = teams_game(13)
    assert solve(game, 13)[1].all()
    np.testing.assert_allclose(solve(game, 13, pairs=4096)[0], expected, atol=1e-12)


@pytest.mark.parametrize("players", [7, 15])
def test_efficiency(players):
    game = random_game(players, 1)
    nobody, everybody = game(np.repeat([[0], [1]], players, axis=1))
    assert solve(game, players)[0].sum() == pytest.approx(everybody - nobody, abs=1e-12)


def test_symmetry():
    game = random_game(6, 2)
    values, _ = solve(lambda masks: game(masks) + game(masks[:, [1, 0, 2, 3, 4, 5]]), 6)
    assert values[0] == pytest.approx(values[1], abs=1e-12)
    assert values[0] != pytest.approx(values[2], abs=1e-3)


def test_a_dummy_gets_nothing():
    game = random_game(5, 3)
    values, _ = solve(lambda masks: game(masks[:, 1:]), 6)
    np.testing.assert_allclose(values, [0, *solve(game, 5)[0]], atol=1e-12)


@pytest.mark.parametrize("players", [7, 15])
def test_additivity(players):
    v, w = random_game(players, 4), random_game(players, 5)
    both, _ = solve(lambda masks: v(masks) + w(masks), players)
    np.testing.assert_allclose(both, solve(v, players)[0] + solve(w, players)[0], atol=1e-12)


@pytest.mark.parametrize("players", [13, 37])
def test_the_stated_error_is_the_real_one_and_falls_with_more_pairs(players):
    game, expected = teams_game(players)
    values, errors = np.stack([solve(game, players, seed) for seed in range(60)], 1)
    misses = np.abs(values - expected)
    assert 0.92 < (misses < 2 * errors).mean() < 0.99
    assert np.abs(values.mean(0) - expected).mean() < misses.mean() / 3
    assert np.abs(solve(game, players, pairs=3000)[0] - expected).mean() < misses.mean() / 3
