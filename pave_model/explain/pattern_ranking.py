"""The ranked table of patterns: support, the contrast of cases with controls, stability and warnings."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.special import ndtr

from pave_model.explain.held_out import HeldOut
from pave_model.explain.pattern_rows import DEMOGRAPHICS, PatternRows, Vocabulary, distinct

# A warning sign needs all of these; see `_warnings`.
FEWEST_CASES = 5
SMALLEST_EFFECT = 0.01  # logits, among the cases that show the pattern
HARMLESS = ("normal", "steady")
FALSE_DISCOVERY_RATE = 0.05
AGREEING_ROUNDS = 2 / 3


class _Sums:
    """Running sums by key, for keys that are not known in advance."""

    def __init__(self, columns: int) -> None:
        self.keys = np.zeros(0, dtype=np.int64)
        self.sums = np.zeros((columns, 0))

    def add(self, keys: np.ndarray, sums: np.ndarray) -> None:
        self.keys, merged = distinct(np.concatenate([self.keys, keys]))
        self.sums = np.array([np.bincount(merged, column) for column in np.hstack([self.sums, sums])])

    def at(self, keys: np.ndarray) -> np.ndarray:
        """[columns, keys], with 0 for a key that never came."""
        found = pc.index_in(pa.array(keys), pa.array(self.keys)).fill_null(-1).to_numpy()
        return np.pad(self.sums, ((0, 0), (0, 1)))[:, found]


class Ranking:
    """Takes contributions a chunk at a time, in memory that grows only with the number of patterns."""

    def __init__(self, held_out: HeldOut, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        self.is_case = held_out.data.labels == 1
        # Cases, then controls. A patient who has samples of both kinds is a member of each.
        self.tests = np.array([held_out.tested[:, side].sum(1) for side in (self.is_case, ~self.is_case)])
        self.member = 2 * distinct(held_out.data.subject)[1] + ~self.is_case
        self.member_tests = np.bincount(self.member, held_out.tested.sum(0))
        self.patients = np.array([np.count_nonzero(self.member_tests[side::2]) for side in (0, 1)])
        self.by_round = [_Sums(3) for _ in held_out.rounds]
        self.by_side = [_Sums(3), _Sums(3)]

    def add(self, found: PatternRows, rounds: np.ndarray, patterns: np.ndarray, index: np.ndarray) -> None:
        """Takes whole patients. Row i is of `patterns[index[i]]` in round `rounds[i]`; rounds ascend."""
        count, case = len(patterns), self.is_case[found.row]
        bounds = np.searchsorted(rounds, np.arange(len(self.by_round) + 1))
        weights = found.rate * case, found.effect * case, found.effect * ~case
        for sums, part in zip(self.by_round, map(slice, bounds[:-1], bounds[1:]), strict=True):
            if part.start < part.stop:
                sums.add(patterns, np.array([np.bincount(index[part], x[part], count) for x in weights]))

        # A patient's samples and rounds are not independent, so errors come from patients' totals.
        sightings, sighting = distinct(self.member[found.row] * count + index)
        member, pattern = np.divmod(sightings, count)
        total, cell = np.bincount(sighting, found.effect), member % 2 * count + pattern
        moments = [
            np.bincount(cell, x, 2 * count) for x in (None, total**2, total * self.member_tests[member])
        ]
        for sums, side in zip(self.by_side, np.hsplit(np.array(moments), 2), strict=True):
            sums.add(patterns, side)

    @np.errstate(divide="ignore", invalid="ignore")  # a mean over nobody is NaN, and then null
    def table(self) -> pa.Table:
        """Means are over all tests of cases, or of controls: 0 where the pattern is absent."""
        patterns = np.setdiff1d(self.by_side[0].keys, [DEMOGRAPHICS])
        per_round = np.stack([sums.at(patterns) for sums in self.by_round], 1)
        tests = self.tests[[0, 0, 1]]
        rate, effect, effect_controls = per_round.sum(1) / tests.sum(1)[:, None]
        cases, case_share, case_variance = self._side(0, patterns, effect)
        controls, control_share, control_variance = self._side(1, patterns, effect_controls)

        usable = (self.tests > 0).all(0)
        round_rate, round_effect, round_controls = per_round[:, usable] / tests[:, usable, None]
        raising = (round_effect > 0) & (round_effect > round_controls)
        columns = {
            "rate": rate,
            "effect": effect,
            "effect_controls": effect_controls,
            "contrast": effect - effect_controls,
            "contrast_error": np.sqrt(case_variance + control_variance),
            "cases": cases,
            "controls": controls,
            "case_share": case_share,
            "control_share": control_share,
            "rounds_raising": raising.sum(0) / usable.sum(),
        }
        words = self.vocabulary.describe(patterns)
        return pa.table(
            {
                "rank": _ranks(rate),
                **words,
                **{name: pa.array(column, from_pandas=True) for name, column in columns.items()},
                **_rank_range("rank", round_rate),
                "effect_rank": _ranks(effect),
                **_rank_range("effect_rank", round_effect),
                "warning": _warnings(columns, words, self.patients),
            }
        ).sort_by("rank")

    def _side(self, side: int, patterns: np.ndarray, mean: np.ndarray) -> tuple[np.ndarray, ...]:
        """Among cases or controls: who shows each pattern, their share, and the variance of `mean`."""
        patients, squares, products = self.by_side[side].at(patterns)
        tests, everyone = self.member_tests[side::2], self.patients[side]
        scatter = np.maximum(squares - 2 * mean * products + mean**2 * (tests**2).sum(), 0)
        variance = scatter / tests.sum() ** 2 * (everyone / (everyone - 1) if everyone > 1 else np.nan)
        return patients.astype(np.int64), patients / everyone, variance


def _ranks(values: np.ndarray) -> np.ndarray:
    """1 for the largest, along the last axis."""
    return np.argsort(np.argsort(-values, kind="stable"), kind="stable") + 1


def _rank_range(name: str, by_round: np.ndarray) -> dict[str, pa.Array]:
    if not len(by_round):
        return dict.fromkeys((f"{name}_best", f"{name}_worst"), pa.nulls(by_round.shape[1], pa.int64()))
    ranks = _ranks(by_round)
    return {f"{name}_best": pa.array(ranks.min(0)), f"{name}_worst": pa.array(ranks.max(0))}


def _warnings(columns: dict[str, np.ndarray], words: dict[str, pa.Array], patients: np.ndarray) -> np.ndarray:
    """Abnormal patterns that, beyond chance, are commoner in cases and raise their risk above controls'."""
    normal = [pc.is_in(words[f"{side}_range"], pa.array([*HARMLESS, None])) for side in ("first", "second")]
    tested = ~np.logical_and(*normal) & (columns["cases"] >= FEWEST_CASES)
    pooled = (columns["cases"] + columns["controls"]) / patients.sum()
    share_error = np.sqrt(pooled * (1 - pooled) * (1 / patients).sum())
    commoner = (columns["case_share"] - columns["control_share"]) / share_error
    # Both must hold, so the weaker evidence counts.
    z = np.nan_to_num(np.minimum(commoner, columns["contrast"] / columns["contrast_error"]))
    discovered = np.zeros(len(tested), dtype=bool)
    discovered[tested] = _discoveries(ndtr(-z[tested]))
    matters = columns["effect"] >= SMALLEST_EFFECT * columns["case_share"]
    return discovered & matters & (columns["rounds_raising"] >= AGREEING_ROUNDS)


def _discoveries(p: np.ndarray) -> np.ndarray:
    """Benjamini and Hochberg's procedure: among thousands of patterns, some stand out by chance."""
    ordered = np.sort(p)
    passing = ordered[ordered * len(p) <= FALSE_DISCOVERY_RATE * np.arange(1, len(p) + 1)]
    return p <= passing.max(initial=-1)
