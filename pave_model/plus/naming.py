"""The finding that each summary belongs to, and the events behind each finding."""

import numpy as np

from pave_model.data import Dataset
from pave_model.findings import RANGES, Edges, edge_table, ranges_of
from pave_model.plus.panel import ASPECT, LEVEL, SUMMARIES, Panel

WORDS = (
    *RANGES,
    *("rising", "falling", "fluctuating", "steady"),
    *("measured once", "measured often", "measured seldom", "not measured", "absent"),
)
OTHER_CODES = "other codes"  # the rare codes that a sample lacks make one finding
_ABNORMAL_WEIGHT = 4
_WORD = {words: number for number, words in enumerate(WORDS)}
_SUMMARY = {name: number for number, name in enumerate(SUMMARIES)}
_GRADED = [_SUMMARY[name] for name in ("departure", "step", "recent_count")]


def fit_usual(table: np.ndarray) -> np.ndarray:
    """[slots, 3]: the median size of a departure, a step and a recent count, where there is one."""
    sizes = np.abs(table[..., _GRADED]).reshape(len(table), -1).T
    medians = [np.median(each[each > 0]) if (each > 0).any() else 0 for each in sizes]
    return np.array(medians, dtype=np.float32).reshape(-1, len(_GRADED))


def leading(findings: np.ndarray, held: np.ndarray, influence: np.ndarray) -> np.ndarray:
    """The finding that stands for each slot in its pairs, among the positions in `held[slot]`.

    It is the most influential, but the ranges on one side of normal count together under the furthest.
    They also count extra, since an abnormal episode moves the variable's trend too.
    """
    words, weight = findings % len(WORDS), influence.copy()
    for near, far, step in ("low", "very low", -1), ("high", "very high", 1):
        inner = np.flatnonzero((words == _WORD[near]) & (np.roll(findings, -step) == findings + step))
        weight[inner + step] += weight[inner]
        weight[inner] = 0
        weight[(words == _WORD[near]) | (words == _WORD[far])] *= _ABNORMAL_WEIGHT
    return held[np.arange(len(held)), weight[held].argmax(1)]


class Naming:
    """A finding's number is its variable's position in `variables` times len(WORDS), plus its words'."""

    def __init__(self, panel: Panel, edges: Edges, usual: np.ndarray) -> None:
        self.panel, self.usual = panel, usual
        self.variables = sorted({*panel.measured, *panel.boolean, *([OTHER_CODES] if panel.rare else [])})
        place = {name: index * len(WORDS) for index, name in enumerate(self.variables)}
        self._first = np.array([place[name] for name in panel.measured + panel.boolean], dtype=np.int32)
        self._limits = edge_table(edges, panel.slots).astype(np.float32)
        self.rare_present = self._first[len(panel.slots) :] + _WORD["present"]
        self.rare_absent = np.array([place[OTHER_CODES] + _WORD["absent"]] if panel.rare else [], np.int64)

    def names(self) -> list[tuple[str, str]]:
        return [(variable, words) for variable in self.variables for words in WORDS]

    def of_summaries(self, table: np.ndarray) -> np.ndarray:
        """The finding of each cell of [samples, slots, summaries]."""
        words = np.empty(table.shape, dtype=np.int32)
        words[..., : len(LEVEL)] = ranges_of(table[..., : len(LEVEL)], self._limits[:, None])
        words[..., _SUMMARY["total"]] = words[..., _SUMMARY["median"]]
        departure, step, recent_count = np.moveaxis(table[..., _GRADED], -1, 0)
        change, once = table[..., _SUMMARY["change"]], table[..., _SUMMARY["count"]] < np.log1p(1.5)
        trends = {
            "measured once": once,
            "rising": (departure >= self.usual[:, 0]) & (change > 0),
            "falling": (departure <= -self.usual[:, 0]) & (change < 0),
            "fluctuating": step > self.usual[:, 1],
        }
        timings = {"measured once": once, "measured often": recent_count > self.usual[:, 2]}
        for aspect, tests, otherwise in (1, trends, "steady"), (2, timings, "measured seldom"):
            chosen = np.select(list(tests.values()), [_WORD[each] for each in tests], _WORD[otherwise])
            words[..., aspect == ASPECT] = chosen[..., None]
        missing, codes = np.isnan(table[..., -1:]), len(self.panel.measured)
        words = np.where(missing, _WORD["not measured"], words)
        words[:, codes:] = np.where(missing[:, codes:], _WORD["absent"], _WORD["present"])
        return words + self._first[: table.shape[1], None]

    def abnormal(self, table: np.ndarray) -> np.ndarray:
        """[samples, slots]: how many summaries lie outside the normal range, or belong to a present code."""
        words = self.of_summaries(table) % len(WORDS)
        return ((words < len(RANGES)) & (words != _WORD["normal"])).sum(-1)

    def of_events(self, data: Dataset) -> tuple[np.ndarray, np.ndarray]:
        """Events of `data`, which are all known, and a finding that each belongs to.

        A range has the values that lie in it. Any other finding has all of its variable's events,
        and so has a range that only an average reached.
        """
        tokens, owner = self.panel.tokens(data), data.owners
        codes = np.flatnonzero(tokens >= len(self.panel.measured))
        valued = np.flatnonzero(tokens < len(self.panel.measured))
        sample, slot = owner[valued], tokens[valued]
        level = ranges_of(data.value[valued].astype(np.float32), self._limits[slot])

        words = self.of_summaries(self.panel.summaries(data)) % len(WORDS)
        whole = np.zeros((*words.shape[:2], len(WORDS)), dtype=bool)
        np.put_along_axis(whole, words, True, axis=-1)
        whole[sample, slot, level] = False
        events, shared = np.nonzero(whole[sample, slot])
        positions = np.concatenate([codes, valued, valued[events]])
        own_words = np.concatenate([np.full(len(codes), _WORD["present"]), level, shared])
        return positions, self._first[tokens[positions]] + own_words
