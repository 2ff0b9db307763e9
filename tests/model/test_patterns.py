from collections import defaultdict
from dataclasses import replace

import numpy as np
import pyarrow.parquet as pq
import pytest
import torch

from benchmarks.literal import LiteralPave
from pave_model import ModelError, cross_validate, explain_patterns, load_rounds, patterns
from pave_model.batching import Streams
from pave_model.findings import findings_of
from pave_model.pave import attention
from tests.model.cohorts import SMALL, cohort


def training_controls(data):
    return data.take((data.fold == 2) & (data.label == 0))


def effects(model, data):
    return np.concatenate([each.effect.ravel() for each in model.contributions(data)])


def assert_adds_up(folder, data, out):
    explain_patterns(folder, data, out)
    sums = pq.read_table(out / "contributions.parquet").group_by(["sample_id", "run"])
    sums = sums.aggregate([("effect", "sum"), ("rate", "sum")])
    predictions = pq.read_table(folder / "predictions.parquet")
    rows = predictions.join(sums, ["sample_id", "run"], join_type="full outer").to_pylist()
    baselines = [each.model.baseline for each in load_rounds(folder)]
    for row in rows:
        logit = np.log(row["score"] / (1 - row["score"]))
        assert baselines[row["run"]] + row["effect_sum"] == pytest.approx(logit, abs=1e-4)
    return {row["sample_id"]: row["rate_sum"] for row in rows}


def test_effects_add_up_to_the_logit_and_rates_to_one(stream_data, trained_folder, tmp_path):
    rates = assert_adds_up(trained_folder, stream_data, tmp_path)
    assert [rates[i] for i in stream_data.sample_id] == pytest.approx(1.0 * (stream_data.lengths > 0), 1e-5)


def test_thousands_of_boolean_codes_train_and_add_up(tmp_path):
    data = cohort([100] * 96, codes=5000)
    cross_validate("pave", data, replace(SMALL, rounds=1, epochs=1), tmp_path)
    assert list(assert_adds_up(tmp_path, data, tmp_path).values()) == pytest.approx([1] * 32, 1e-5)


def test_rates_are_equation_10_summed_by_finding(stream_data, first_round, monkeypatch):
    monkeypatch.setattr(attention, "PAIRS_PER_BLOCK", 50)
    data = stream_data.take([0])
    literal = LiteralPave(3, 2, SMALL.width)
    literal.load_state_dict(first_round.network.state_dict())
    (batch,) = Streams(data, first_round.encoding, torch.device("cpu")).batches()
    (found,) = first_round.contributions(data)
    member = findings_of(data, first_round.edges)[:, None] == found.findings
    expected = member.T @ literal.rates(batch)[0].detach().numpy() @ member
    np.testing.assert_allclose(found.rate, expected, atol=1e-6)


def test_both_parts_average_zero_on_the_training_controls(stream_data, first_round):
    controls = training_controls(stream_data)
    assert first_round.outputs(controls).mean() == pytest.approx(first_round.baseline, abs=1e-5)
    assert first_round.demographic_effects(controls).mean() == pytest.approx(0, abs=1e-5)
    assert effects(first_round, controls).sum() / len(controls) == pytest.approx(0, abs=1e-5)


@pytest.mark.parametrize("through", ["bias", "events"])
def test_shifting_every_u_by_c_changes_no_effect(through, stream_data, first_round):
    def explain(model):
        return [model.baseline, *model.demographic_effects(stream_data), *effects(model, stream_data)]

    before, network, c = explain(first_round), first_round.network.double(), 0.7
    with torch.no_grad():
        if through == "bias":
            network.W_V.bias += c * torch.linalg.pinv(network.W_h.weight)[:, 0]
        else:
            # Every embedding moves by a vector that adds c to u and leaves V W_p alone.
            # The query bias undoes its effect on Q, and on K it has none.
            heads = torch.cat([network.W_h.weight, network.W_p.weight]) @ network.W_V.weight
            step = c * torch.linalg.pinv(heads)[:, 0]
            network.W_Q.bias -= network.W_Q.weight @ step
            step = torch.linalg.solve(network.W_qe.weight, step)
            network.W_e.bias += step
            network.event.weight[network.measured :] += step
        network.W_h.bias -= 2 * c
    shifted = first_round.centred_on(training_controls(stream_data))
    moved = shifted.centre.events - first_round.centre.events
    assert moved == pytest.approx(2 * c * (through == "events"), abs=1e-4)
    assert explain(shifted) == pytest.approx(before, abs=1e-4)


def test_the_table_summarises_the_contributions_and_counts_each_patient_once(tmp_path, monkeypatch):
    # Each sample is tested in two rounds, and each patient has two samples.
    data = cohort([6] * 160, folds=10)
    data = replace(data, subject=np.arange(160) % 80)
    cross_validate("pave", data, replace(SMALL, folds=10, rounds=4, epochs=1), tmp_path)
    monkeypatch.setattr(patterns, "ROWS_PER_CHUNK", 100)
    explain_patterns(tmp_path, data, tmp_path)
    rows = defaultdict(list)
    for row in pq.read_table(tmp_path / "contributions.parquet").to_pylist():
        rows[row["pattern"], data.label[row["sample_id"] - 100]].append(row)
    ranked = pq.read_table(tmp_path / "patterns.parquet").to_pylist()

    assert {row["pattern"] for row in ranked} == {pattern for pattern, _ in rows} - {"demographics"}
    assert [row["rank"] for row in ranked] == list(range(1, len(ranked) + 1))
    assert [row["rate"] for row in ranked] == sorted((row["rate"] for row in ranked), reverse=True)
    assert len({frozenset(row["pattern"].split(" & ")) for row in ranked}) == len(ranked)
    for row in ranked:
        assert row["pattern"] == "{first_variable} {first_range} & {second_variable} {second_range}".format(
            **row
        )
        cases, controls = rows[row["pattern"], 1], rows[row["pattern"], 0]
        assert row["rate"] == pytest.approx(sum(r["rate"] for r in cases) / 32)
        assert row["effect"] == pytest.approx(sum(r["effect"] for r in cases) / 32)
        assert row["effect_controls"] == pytest.approx(sum(r["effect"] for r in controls) / 96)
        assert row["cases"] == len({r["sample_id"] % 80 for r in cases}) == round(row["case_share"] * 10)
        assert row["controls"] == len({r["sample_id"] % 80 for r in controls})
        assert row["control_share"] == row["controls"] / 30


def test_the_planted_finding_has_the_largest_effect(stream_data, trained_folder, tmp_path):
    ranked = explain_patterns(trained_folder, stream_data, tmp_path)
    assert "v0 very high" in ranked.sort_by([("effect", "descending")])["pattern"][0].as_py()


def test_another_cohort_is_refused_since_its_folds_may_have_been_trained_on(
    stream_data, trained_folder, tmp_path
):
    with pytest.raises(ModelError, match="another cohort"):
        explain_patterns(trained_folder, replace(stream_data, fold=2 - stream_data.fold), tmp_path)
