"""The bootstrap behind each interval, beside scikit-learn's metrics on one draw after another."""

from collections.abc import Iterator

import numpy as np
from sklearn.metrics import average_precision_score, brier_score_loss, roc_auc_score

from benchmarks.measure import Options, Row, run_function
from pave_model.evaluation.bootstrap import Figures, draw_counts, resample
from pave_model.evaluation.scored import Scored

DRAWS, ROUNDS, SET_SIZE = 1000, 10, 4
PLAIN_METRICS = {"auroc": roc_auc_score, "auprc": average_precision_score, "brier": brier_score_loss}


def matched_predictions(sets: int) -> Scored:
    """One case in each set, and each set tested in two rounds."""
    sample = np.tile(np.arange(sets * SET_SIZE), 2)
    group, label = sample // SET_SIZE, (sample % SET_SIZE == 0).astype(int)
    run = (group + np.repeat([0, 1], sets * SET_SIZE)) % ROUNDS
    return Scored(sample, run, group, label, np.random.default_rng(0).beta(2 + label, 4))


def all_at_once(scored: Scored, sets: int, draws: int) -> Figures:
    return resample(scored, "binary", draw_counts(sets, draws, seed=0))


def draw_by_draw(scored: Scored, sets: int, draws: int) -> Figures:
    counts = draw_counts(sets, draws, seed=0)
    figures = {name: np.empty((ROUNDS, 1 + draws)) for name in PLAIN_METRICS}
    for run, tested in enumerate(scored.rounds()):
        for draw, times in enumerate(counts[tested.group].T):
            label, score = np.repeat(tested.label, times), np.repeat(tested.score, times)
            for name, metric in PLAIN_METRICS.items():
                figures[name][run, draw] = metric(label, score)
    return figures


def rows(options: Options) -> Iterator[Row]:
    # Every draw costs the baseline the same, so a few of them give its rate.
    sizes, plain_draws = ([100], 2) if options.quick else ([1_000, 25_000], 50)
    for sets in sizes:
        scored = matched_predictions(sets)
        ours = run_function(all_at_once, scored, sets, DRAWS)
        theirs = run_function(draw_by_draw, scored, sets, plain_draws)
        for name, expected in theirs.result.items():
            np.testing.assert_allclose(ours.result[name][:, : 1 + plain_draws], expected)
        path = f"{DRAWS:,} bootstrap draws of {ROUNDS} rounds, {sets * SET_SIZE:,} samples"
        baseline = f"scikit-learn, draw by draw (from {plain_draws} draws)"
        yield Row(path, ours, baseline, theirs.scaled((1 + DRAWS) / (1 + plain_draws)), "2")
