"""Contrast, stability and warning signs, on a model whose patterns the test chooses."""

from dataclasses import replace

import numpy as np
import pytest

from pave_model import explain_patterns, patterns
from pave_model.explain import held_out
from pave_model.interface import Contributions, PatternModel
from pave_model.patterns import additivity_error, sample_patterns
from pave_model.rounds import Round
from tests.model.cohorts import cohort

DATA = cohort([1] * 240)
CASE = DATA.label == 1
NOISE = np.random.default_rng(0).normal(scale=0.1, size=len(DATA))


class Scripted(PatternModel):
    """Takes each pattern's effect in each sample of DATA, with NaN where it is absent."""

    baseline = -1.0
    fit = load = known = predict = save = event_findings = None

    def __init__(self, effects, reverse=False, miss=0.0):
        self.effects = {tuple(name.split(" & ")): effect for name, effect in effects.items()}
        self.names = sorted({finding for pattern in self.effects for finding in pattern}, reverse=reverse)
        self.miss = miss

    def finding_names(self, data):
        return [tuple(name.split(" ", 1)) for name in self.names]

    def demographic_effects(self, data):
        return np.full(len(data), 0.25)

    def outputs(self, data):
        return -0.75 + self.miss + np.nansum(list(self.effects.values()), 0)[data.sample_id - 100]

    def contributions(self, data):
        for row, sample in enumerate(data.sample_id - 100):
            shown = {key: each[sample] for key, each in self.effects.items() if not np.isnan(each[sample])}
            names = sorted({finding for pattern in shown for finding in pattern})
            parts = {1: np.zeros((2, len(names))), 2: np.zeros((2, len(names), len(names)))}
            for pattern, effect in shown.items():
                parts[len(pattern)][:, *map(names.index, pattern)] = 1 / len(shown), effect
            pairs = parts[2] if any(len(key) == 2 for key in self.effects) else np.zeros((2, 0, 0))
            findings = np.array([self.names.index(name) for name in names], dtype=int)
            yield Contributions(row, findings, *pairs, *parts[1])


@pytest.fixture
def ranked(tmp_path, monkeypatch):
    def rank(*models, data=DATA):
        models = models * (3 // len(models))
        rounds = [Round(run, each, {"data": data.digest()}, [], [run]) for run, each in enumerate(models)]
        monkeypatch.setattr(held_out, "load_rounds", lambda *_: rounds)
        return {row["pattern"]: row for row in explain_patterns(tmp_path, data, tmp_path).to_pylist()}

    return rank


def where(shown, effect):
    return np.where(shown, effect + NOISE, np.nan)


def test_only_an_abnormal_pattern_that_sets_cases_apart_is_a_warning(ranked):
    index = np.arange(len(DATA))
    mostly_cases = CASE | (index % 8 == 1)
    rows = ranked(
        Scripted(
            {
                "lactate high & sbp low": where(mostly_cases, 1),
                "lactate rising": where(mostly_cases, 1),
                "hr normal & spo2 normal": where(index % 8 != 2, 1 + CASE),
                "hr normal": where(index % 8 != 2, 1 + CASE),
                "frequent high": where(index != 1, 1 + CASE),
                "larger_in_controls high": where(mostly_cases, np.where(CASE, 1, 9)),
                "protective high": where(mostly_cases, -1),
                "less_protective high": where(mostly_cases, np.where(CASE, -0.5, -9)),
                "rare high": where(CASE & (index < 16), 5),
                "commoner_in_controls high": where(index % 8 > 0, 5.0 * CASE),
                "one_round high": where(mostly_cases, np.where(DATA.fold == 0, 5, -0.2)),
            }
        )
    )
    warnings = {name for name, row in rows.items() if row["warning"]}
    assert warnings == {"lactate high & sbp low", "lactate rising"}
    harmless = rows["hr normal & spo2 normal"]
    assert harmless["effect_rank"] <= 3 and harmless["contrast"] > 5 * harmless["contrast_error"]
    assert rows["one_round high"]["rounds_raising"] == pytest.approx(1 / 3)
    assert rows["lactate rising"]["second_variable"] is None


def test_chance_alone_raises_no_warning_among_many_patterns(ranked):
    random = np.random.default_rng(1)
    rows = ranked(Scripted({f"v{i} high": where(random.random(len(DATA)) < 0.4, 1) for i in range(200)}))
    assert any(row["contrast"] > 2 * row["contrast_error"] for row in rows.values())
    assert not any(row["warning"] for row in rows.values())


def test_the_contrasts_error_treats_a_patients_samples_as_one(ranked, monkeypatch):
    monkeypatch.setattr(patterns, "ROWS_PER_CHUNK", 50)
    effect = where(np.arange(len(DATA)) % 5 > 0, CASE)
    row = ranked(Scripted({"a high": effect}), data=replace(DATA, subject=np.arange(240) % 120))["a high"]
    means = np.nan_to_num(effect).reshape(2, 120).mean(0)
    cases, controls = means[CASE[:120]], means[~CASE[:120]]
    assert row["contrast"] == pytest.approx(cases.mean() - controls.mean())
    assert row["contrast_error"] ** 2 == pytest.approx(cases.var(ddof=1) / 30 + controls.var(ddof=1) / 90)


def test_rounds_are_matched_by_the_names_of_their_findings_and_ranks_show_their_range(ranked):
    one = np.ones(len(DATA))
    usual = {"a high & b low": 3 * one, "a high": 2 * one}
    rows = ranked(Scripted(usual), Scripted(usual, reverse=True), Scripted({**usual, "c rising": 9 * one}))
    found = {
        name: [row[key] for key in ("effect", "effect_rank_best", "effect_rank_worst")]
        for name, row in rows.items()
        if row["effect"]
    }
    assert {name: cells[0] for name, cells in found.items()} == {
        "a high & b low": 3,
        "a high": 2,
        "c rising": 3,
    }
    assert found["a high & b low"][1:] == [1, 2] and found["a high"][1:] == [2, 3]


def test_the_additivity_error_is_measured(ranked, tmp_path):
    effects = {"a high": NOISE}
    ranked(Scripted(effects))
    assert additivity_error(tmp_path / "patterns.parquet") < 1e-12
    ranked(Scripted(effects), Scripted(effects, miss=0.01), Scripted(effects))
    assert additivity_error(tmp_path / "patterns.parquet") == pytest.approx(0.01)


def test_a_samples_patterns_lead_to_its_events(stream_data, first_round):
    data = stream_data.take([0])
    events, findings = first_round.event_findings(data)
    demographics, *rows = sample_patterns(first_round, data).to_pylist()
    assert demographics["pattern"] == "demographics" and demographics["first_finding"] is None
    assert len(rows) > 10
    for row in rows:
        for side in ("first", "second"):
            own = events[findings == row[f"{side}_finding"]]
            assert {data.variables[each] for each in data.variable[own]} == {row[f"{side}_variable"]}
            assert "high" not in row[f"{side}_range"] or (data.value[own] > 1).all()


def test_the_planted_finding_is_a_warning_of_a_trained_model(stream_data, trained_folder, tmp_path):
    table = explain_patterns(trained_folder, stream_data, tmp_path)
    assert additivity_error(table) < patterns.ADDITIVITY_TOLERANCE
    warnings = table.filter(table["warning"])["pattern"].to_pylist()
    assert "v0 very high & v0 very high" in warnings
    assert all("v0 high" in name or "v0 very high" in name for name in warnings)
