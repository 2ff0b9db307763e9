"""Patterns as numbers and as words, and a model's contributions as flat columns."""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pave_model.data import Dataset
from pave_model.interface import PatternModel

DEMOGRAPHICS = -1  # in place of a pattern's number


class PatternRows(NamedTuple):
    """A sample's rows lie together, and start with its demographics."""

    row: np.ndarray
    pattern: np.ndarray
    rate: np.ndarray
    effect: np.ndarray


class Vocabulary:
    """Numbers the patterns of several rounds alike, by the names of their findings."""

    def __init__(self, models: Iterable[PatternModel], data: Dataset) -> None:
        names = dict.fromkeys(name for model in models for name in model.finding_names(data))
        self._numbers = {name: number for number, name in enumerate(names)}
        self._variables, self._ranges = (pa.array([name[i] for name in names], pa.string()) for i in (0, 1))
        self.size = len(names)  # also the number of a single finding's missing second part

    def rows(self, model: PatternModel, data: Dataset) -> PatternRows:
        number = np.array([self._numbers[name] for name in model.finding_names(data)], dtype=np.int64)
        demographics = model.demographic_effects(data)[:, None]
        pieces = [[(np.array([DEMOGRAPHICS]), np.zeros(1), effect)] for effect in demographics]
        for found in model.contributions(data):
            findings = number[found.findings]
            if found.single_rate is not None and found.single_effect is not None:
                singles = findings * (self.size + 1) + self.size
                pieces[found.row].append((singles, found.single_rate, found.single_effect))
            if found.rate.size:
                cells, share = _unordered_pairs(len(findings))
                pairs = np.minimum.outer(findings, findings) * self.size + np.add.outer(findings, findings)
                rate, effect = ((each + each.T).take(cells) * share for each in (found.rate, found.effect))
                # A model that reports single findings need not pair them all.
                kept = slice(None) if found.single_rate is None else (rate != 0) | (effect != 0)
                pieces[found.row].append((pairs.take(cells)[kept], rate[kept], effect[kept]))
        counts = [sum(len(piece[0]) for piece in sample) for sample in pieces]
        columns = zip(*(piece for sample in pieces for piece in sample), strict=True)
        return PatternRows(np.repeat(np.arange(len(data)), counts), *map(np.concatenate, columns))

    def findings(self, patterns: np.ndarray) -> list[pa.Array]:
        """The numbers of each pattern's first and second finding; null where it has none."""
        parts = np.divmod(patterns, self.size + 1)
        return [pa.array(part, mask=(patterns == DEMOGRAPHICS) | (part == self.size)) for part in parts]

    def describe(self, patterns: np.ndarray) -> dict[str, pa.Array]:
        columns: dict[str, pa.Array] = {}
        texts = []
        for side, finding in zip(("first", "second"), self.findings(patterns), strict=True):
            variable, words = self._variables.take(finding), self._ranges.take(finding)
            columns |= {f"{side}_variable": variable, f"{side}_range": words}
            texts.append(pc.binary_join_element_wise(variable, words, " "))
        text = pc.coalesce(pc.binary_join_element_wise(*texts, " & "), texts[0], "demographics")
        return {"pattern": text, **columns}


@lru_cache(maxsize=64)
def _unordered_pairs(count: int) -> tuple[np.ndarray, np.ndarray]:
    """The upper triangle's flat positions, with the factor that counts a symmetrised diagonal once."""
    first, second = np.triu_indices(count)
    return first * count + second, np.where(first == second, 0.5, 1.0)


def distinct(numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Like `np.unique` with its inverse, but by hashing, unsorted and several times faster."""
    encoded = pa.array(numbers).dictionary_encode()
    return encoded.dictionary.to_numpy(), encoded.indices.to_numpy().astype(np.int64)
