"""PAVE+: effects that add up, findings that mean what they say, and awkward cohorts."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

from benchmarks.planted import HARMLESS, PLANTED, by_effect, findings, planted_cohort
from pave_model import ModelError
from pave_model.explain.masks import rescored
from pave_model.plus.model import PavePlus
from pave_model.plus.panel import SUMMARIES, Panel
from pave_model.plus.regression import Regression, Weights
from pave_model.tabular import summaries
from tests.model.cohorts import cohort, patients

KNOWN = [(1, "v0", 2.0), (1, "v0", 1.0), (5, "c0", None), (20, "v1", -1.0)]


def fitted(data, width=16):
    return PavePlus.fit(data, data.take([]), {"width": width})


@pytest.fixture(scope="module")
def data():
    return cohort([30, 12, 40, 3, 25] * 40 + [0])


@pytest.fixture(scope="module")
def model(data):
    return fitted(data)


@pytest.fixture(scope="module")
def coded():
    """More codes than have a slot."""
    data = cohort([60] * 119 + [0], codes=90)
    return fitted(data, width=64), data


def effects(model, data):
    """For each sample, its effects by the names of their findings."""
    names, tables = model.finding_names(data), [{} for _ in range(len(data))]
    for found in model.contributions(data):
        assert found.rate.sum() + found.single_rate.sum() == pytest.approx(1)
        own = [names[finding] for finding in found.findings]
        tables[found.row] |= {(name,): effect for name, effect in zip(own, found.single_effect, strict=True)}
        tables[found.row] |= {(own[a], own[b]): found.effect[a, b] for a, b in np.argwhere(found.effect)}
    return tables


def assert_adds_up(model, data):
    sums = [sum(table.values()) for table in effects(model, data)]
    logits = model.outputs(data)
    assert np.isfinite(logits).all()
    assert model.baseline + model.demographic_effects(data) + sums == pytest.approx(logits, abs=1e-4)


def test_effects_add_up_to_the_logit(model, data, coded):
    assert_adds_up(model, data)
    assert_adds_up(*coded)
    assert_adds_up(model, patients(KNOWN, [], [(3, "v2", 1e300), (4, "v2", -1e300)]))


def test_each_variable_and_each_pair_averages_zero_over_the_training_controls(coded):
    model, data = coded
    controls, totals = data.take((data.labels == 0) & (data.lengths > 0)), {}
    for table in effects(model, controls):
        for pattern, effect in table.items():
            key = tuple(name if name in model.panel.slots else "rare" for name, _ in pattern)
            totals[key] = totals.get(key, 0) + effect
    assert ("rare",) in totals and any(len(key) == 2 for key in totals)
    assert max(map(abs, totals.values())) / len(controls) < 1e-5
    assert model.outputs(controls).mean() == pytest.approx(model.baseline, abs=1e-5)


def test_the_summaries_of_a_worked_series():
    data = patients([(0, "v", 4.0), (24, "v", 1.0), (42, "v", 2.0), (48, "v", 7.0)], [])
    (found,), (absent,) = Panel.fit(data).summaries(data)
    weights = np.exp([-4, -2, -0.5, 0])
    expected = {
        **{"weighted": np.average([4, 1, 2, 7], weights=weights), "recent_count": weights.sum()},
        **{"late_minimum": 2, "late_maximum": 7, "low_decile": 1.3, "median": 3, "high_decile": 6.1},
        **{"departure": 3.5, "step": 3, "first_seen": 1},
    }
    assert {name: found[SUMMARIES.index(name)] for name in expected} == pytest.approx(expected)
    assert np.isnan(absent).all()


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ([0.1], {"normal", "measured once"}),
        ([0.1, 0.1, 0.1], {"normal", "steady"}),
        ([-0.9, -0.9, 0.9], {"normal", "rising"}),
        ([0.9, 0.9, -0.9], {"normal", "falling"}),
        ([0.0, 0.9, -0.9, 0.9, -0.9, 0.0], {"normal", "fluctuating"}),
        ([9.0, 9.0], {"very high", "steady"}),
    ],
)
def test_findings_are_named_for_what_the_values_did(model, values, words):
    (table,) = effects(model, patients([(hour, "v1", value) for hour, value in enumerate(values)]))
    shown = {pattern[0] for pattern in table if len(pattern) == 1}
    assert {text for name, text in shown if name == "v1"} - {"measured often", "measured seldom"} == words
    assert {("v0", "not measured"), ("c0", "absent")} < shown


def test_every_finding_that_was_observed_leads_to_its_events(coded, monkeypatch):
    model, data = coded
    logits = model.outputs(data)
    monkeypatch.setattr(summaries, "EVENTS_PER_PART", 500)
    assert model.outputs(data) == pytest.approx(logits, abs=1e-5)
    names, (events, numbers) = model.finding_names(data), model.event_findings(data)
    owner = np.repeat(np.arange(len(data)), data.lengths)[events]
    assert [names[each][0] for each in numbers] == [data.variables[each] for each in data.variable[events]]
    for found in model.contributions(data):
        observed = {each for each in found.findings if names[each][1] not in ("not measured", "absent")}
        assert observed <= set(numbers[owner == found.row])

    patient = patients([(0, "v1", 0.0), (1, "new", 1.0), (2, "v1", 9.0), (3, "v1", 0.0)])
    events, numbers = model.event_findings(patient)
    assert events[numbers == names.index(("v1", "very high"))].tolist() == [1]
    assert events[numbers == names.index(("v1", "fluctuating"))].tolist() == [0, 1, 2]


def test_a_score_depends_on_the_samples_own_known_events_alone(model):
    unseen = [(29, "new", 1.0), (29, "c0", 4.0), (29, "v0", None)]
    (some,), (none,) = model.outputs(patients(KNOWN)), model.outputs(patients([]))
    assert model.outputs(patients(KNOWN, KNOWN + unseen, unseen)) == pytest.approx(
        [some, some, none], abs=1e-5
    )
    assert some != none == model.baseline + model.demographic_effects(patients([]))[0]
    assert model.predict(patients()).shape == (0,)


def test_the_mask_scorer_agrees_with_scoring_thinned_copies(coded):
    model, data = coded
    for part in (data.take(slice(112, None)), patients(KNOWN), patients([])):
        part, rows = model.known(part).anchored(), np.repeat(np.arange(len(part)), 12)
        shares = np.resize(np.linspace(0, 1, 12), len(rows))[:, None]
        masks = np.random.default_rng(0).random((len(rows), len(part.variables))) < shares
        expected = rescored(model, part, rows, masks)
        assert model.masked_outputs(part, rows, masks) == pytest.approx(expected, abs=1e-5)


def test_a_saved_model_scores_alike_and_a_damaged_one_is_refused(model, data, tmp_path):
    model.save(tmp_path)
    loaded = PavePlus.load(tmp_path)
    assert (loaded.outputs(data) == model.outputs(data)).all()
    assert effects(loaded, patients(KNOWN)) == effects(model, patients(KNOWN))
    (tmp_path / "weights.safetensors").write_text("cut off")
    with pytest.raises(ModelError, match="damaged"):
        PavePlus.load(tmp_path)


@pytest.mark.parametrize(
    ("lengths", "variables", "codes"),
    [([30] * 23 + [0], 0, 5000), ([30] * 7, 3, 0), ([1, 1], 1, 0), ([1] * 8, 0, 1)],
)
def test_it_trains_on_awkward_cohorts(lengths, variables, codes, tmp_path):
    data = cohort(lengths, variables=variables, codes=codes)
    fitted(data).save(tmp_path)
    assert_adds_up(PavePlus.load(tmp_path), data)


def test_a_rare_code_keeps_its_effect():
    data = cohort([80] * 400, variables=0, codes=70)
    first = data.offsets[:-1][data.labels == 1][::2]
    variable = data.variable.copy()
    variable[first] = len(data.variables)
    data = replace(data, variable=variable, variables=(*data.variables, "rare"))
    model = fitted(data)
    assert "rare" in model.panel.rare
    (table,) = effects(model, data.take([0]))
    assert max(table, key=table.get) == (("rare", "present"),)


def test_random_labels_spread_the_risks_far_less_than_true_ones(model, data):
    labels = np.random.default_rng(0).permutation(data.labels)
    others = cohort([30] * 100, seed=1)
    assert fitted(replace(data, label=labels)).outputs(others).std() < model.outputs(others).std() / 4


@pytest.mark.parametrize("seed", [0, 1])
def test_the_planted_pair_ranks_first_and_a_harmless_one_has_no_effect(seed, tmp_path):
    first, *others = by_effect("pave_plus", planted_cohort(1500, seed), tmp_path, width=64)
    assert findings(first) == PLANTED
    assert all(abs(each["effect"]) < first["effect"] / 20 for each in others if findings(each) == HARMLESS)


def test_it_needs_neither_torch_nor_lightgbm():
    code = "import sys, pave_model.plus.model; sys.exit(bool({'torch', 'lightgbm'} & set(sys.modules)))"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_with_no_pairs_a_logit_ignores_the_memory_behind_an_empty_product():
    class NoPairs(np.ndarray):
        def __rmatmul__(self, paired):
            return np.lib.stride_tricks.as_strided(np.full(1, np.nan), paired.shape, (0, 0))

    columns = np.ones((4, 2))
    problem = Regression(columns, sparse.csr_array((4, 0)), np.arange(4) % 2, columns[:, :0])
    weights = Weights(np.zeros(1), np.ones(2), np.zeros(0), np.zeros((0, 0)).view(NoPairs))
    assert problem.logits(weights).tolist() == [2, 2, 2, 2]
