"""Pattern contributions for each test sample, and the ranked table of patterns."""

from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from pave_model.data import Dataset
from pave_model.errors import ModelError
from pave_model.files import published, write_table
from pave_model.findings import RANGES
from pave_model.interface import PatternModel
from pave_model.rounds import load_rounds

CONTRIBUTIONS = pa.schema(
    {
        "sample_id": pa.int64(),
        "run": pa.int64(),
        "pattern": pa.string(),
        "rate": pa.float64(),
        "effect": pa.float64(),
    }
)
ROWS_PER_CHUNK = 1 << 21
_DEMOGRAPHICS = -1  # any other pattern is first finding * number of findings + second finding
_TOTALS = ("rate", "effect", "effect_controls", "cases", "controls")


def explain_patterns(
    model_folder: str | Path, data: Dataset, out_folder: str | Path, device: str = "auto"
) -> pa.Table:
    """Explains each sample with the rounds that tested it, and returns the ranked patterns.

    Writes `contributions.parquet` and `patterns.parquet`. `data` is the cross-validated cohort.
    """
    rounds, digest = load_rounds(model_folder, device), data.digest()
    if data.fold is None or any(each.recipe["data"] != digest for each in rounds):
        raise ModelError(f"The model in {model_folder} was cross-validated on another cohort.")
    tests: list[tuple[int, PatternModel, np.ndarray]] = []
    for each in rounds:
        if not isinstance(each.model, PatternModel):
            raise ModelError(f"The model in {model_folder} has no patterns.")
        tests.append((each.run, each.model, np.isin(data.fold, each.test_folds)))
    times_tested = np.sum([tested for _, _, tested in tests], axis=0)

    out_folder = Path(out_folder)
    totals = _Totals(data, times_tested)
    with (
        published(out_folder / "contributions.parquet") as partial,
        pq.ParquetWriter(partial, CONTRIBUTIONS, use_dictionary=CONTRIBUTIONS.names[:3]) as writer,
    ):
        for chunk in _patient_chunks(data, data.fold, times_tested):
            parts = [
                _contributions(model, run, data, chunk[tested[chunk]])
                for run, model, tested in tests
                if tested[chunk].any()
            ]
            rows, runs, patterns, rate, effect = map(np.concatenate, zip(*parts, strict=True))
            distinct, index = _distinct(patterns)
            names = _describe(distinct, data.variables)["pattern"].take(index)
            columns = [data.sample_id[rows], runs, names, rate, effect]
            writer.write_table(pa.table(columns, schema=CONTRIBUTIONS))
            totals.add(distinct, index, rows, rate, effect)
    ranked = totals.ranked()
    write_table(out_folder / "patterns.parquet", ranked)
    return ranked


def _patient_chunks(data: Dataset, fold: np.ndarray, tests: np.ndarray) -> Iterator[np.ndarray]:
    """The tested rows, in chunks of whole patients, so that counts of patients can be summed."""
    order = np.lexsort((data.subject, fold))
    order = order[tests[order] > 0]
    lengths = data.lengths[order]
    most_findings = np.minimum(lengths, len(RANGES) * len(data.variables))
    size = tests[order] * (most_findings**2 // 2 + lengths + 1)
    chunk = (np.cumsum(size) - size) // ROWS_PER_CHUNK
    patient_starts = np.flatnonzero(np.diff(data.subject[order])) + 1
    cuts = patient_starts[np.diff(chunk[patient_starts], prepend=0) > 0]
    yield from filter(len, np.split(order, cuts))


def _contributions(model: PatternModel, run: int, data: Dataset, rows: np.ndarray) -> tuple[np.ndarray, ...]:
    """Columns of row, run, pattern, rate and effect, with a sample's rows together."""
    part = data.take(rows)
    patterns = [np.array([_DEMOGRAPHICS])] * len(rows)
    rates = [np.zeros(1)] * len(rows)
    effects = list(model.demographic_effects(part)[:, None])
    for row, findings, rate, effect in model.contributions(part):
        first, second, share = _unordered_pairs(len(findings))
        pairs = findings[first] * len(RANGES) * len(data.variables) + findings[second]
        patterns[row] = np.append(patterns[row], pairs)
        rates[row] = np.append(rates[row], (rate + rate.T)[first, second] * share)
        effects[row] = np.append(effects[row], (effect + effect.T)[first, second] * share)
    owners = np.repeat(rows, [len(each) for each in patterns])
    return owners, np.full(len(owners), run), *map(np.concatenate, (patterns, rates, effects))


@lru_cache(maxsize=64)
def _unordered_pairs(count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The upper triangle, with the factor that counts a symmetrised diagonal once."""
    first, second = np.triu_indices(count)
    return first, second, np.where(first == second, 0.5, 1.0)


def _distinct(numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Like `np.unique` with its inverse, but by hashing, unsorted and several times faster."""
    encoded = pa.array(numbers).dictionary_encode()
    return encoded.dictionary.to_numpy(), encoded.indices.to_numpy().astype(np.int64)


def _describe(patterns: np.ndarray, variables: tuple[str, ...]) -> dict[str, pa.Array]:
    names, ranges = pa.array(variables, pa.string()), pa.array(RANGES)
    is_demographics = patterns == _DEMOGRAPHICS
    findings = np.divmod(patterns, max(1, len(RANGES) * len(variables)))
    columns = {}
    for side, finding in zip(("first", "second"), findings, strict=True):
        variable, level = np.divmod(finding, len(RANGES))
        columns[f"{side}_variable"] = names.take(pa.array(variable, mask=is_demographics))
        columns[f"{side}_range"] = ranges.take(level)
    words = list(columns.values())
    text = pc.binary_join_element_wise(*words[:2], "&", *words[2:], " ")
    return {"pattern": text.fill_null("demographics"), **columns}


class _Totals:
    """Running sums per pattern, from which the ranked table is made."""

    def __init__(self, data: Dataset, times_tested: np.ndarray) -> None:
        self.data = data
        self.times_tested = times_tested
        self.is_case = data.labels == 1
        self.patient = _distinct(data.subject)[1]
        self.patterns = np.zeros(0, dtype=np.int64)
        self.sums = np.zeros((len(_TOTALS), 0))

    def add(
        self,
        patterns: np.ndarray,
        index: np.ndarray,
        rows: np.ndarray,
        rate: np.ndarray,
        effect: np.ndarray,
    ) -> None:
        """Takes a chunk of whole patients, whose row i shows `patterns[index[i]]`."""
        count, case = len(patterns), self.is_case[rows]
        sums = [np.bincount(index, x, count) for x in (rate * case, effect * case, effect * ~case)]
        sightings = self.patient[rows] * count + index
        for group in (case, ~case):
            shown = pc.unique(pa.array(sightings[group])).to_numpy() % count
            sums.append(np.bincount(shown, minlength=count))
        self.patterns, merged = _distinct(np.concatenate([self.patterns, patterns]))
        self.sums = np.array([np.bincount(merged, x) for x in np.hstack([self.sums, sums])])

    def ranked(self) -> pa.Table:
        """Means are over all tests of cases, or of controls: 0 where the pattern is absent."""
        order = np.lexsort((self.patterns, -self.sums[0]))
        order = order[self.patterns[order] != _DEMOGRAPHICS]
        rate, effect, effect_controls, cases, controls = self.sums[:, order]
        groups = self.is_case, ~self.is_case
        case_tests, control_tests = (self.times_tested[group].sum() for group in groups)
        all_cases, all_controls = (
            len(np.unique(self.patient[group & (self.times_tested > 0)])) for group in groups
        )
        return pa.table(
            {
                "rank": np.arange(1, len(order) + 1),
                **_describe(self.patterns[order], self.data.variables),
                "rate": _ratio(rate, case_tests),
                "effect": _ratio(effect, case_tests),
                "effect_controls": _ratio(effect_controls, control_tests),
                "cases": cases.astype(np.int64),
                "controls": controls.astype(np.int64),
                "case_share": _ratio(cases, all_cases),
                "control_share": _ratio(controls, all_controls),
            }
        )


def _ratio(sums: np.ndarray, count: int) -> pa.Array:
    return pa.array(sums / count) if count else pa.nulls(len(sums), pa.float64())
