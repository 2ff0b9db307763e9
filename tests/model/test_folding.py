"""The folded network against the paper's equations written out."""

import numpy as np
import pytest
import torch

from benchmarks.literal import LiteralPave
from pave_model.batching import Streams
from pave_model.encoding import Encoding
from pave_model.pave import attention
from pave_model.pave.network import PaveNetwork
from pave_model.training import Trainer
from tests.model.cohorts import cohort

CPU = torch.device("cpu")


def build(data, width):
    encoding = Encoding.fit(data)
    torch.manual_seed(0)
    network = PaveNetwork(len(encoding.measured), len(encoding.boolean), width)
    torch.nn.init.normal_(network.demographic.weight)
    return network, Streams(data, encoding, CPU)


def outputs_and_gradients(network, streams):
    network.zero_grad()
    outputs = torch.cat([network(batch) for batch in streams.batches()])
    (outputs * torch.linspace(0.5, 1.5, len(outputs), device=outputs.device)).sum().backward()
    gradients = {
        name: (torch.zeros_like(p) if p.grad is None else p.grad).cpu().double()
        for name, p in network.named_parameters()
    }
    return outputs.detach().cpu().double(), gradients


def assert_same(found, expected):
    torch.testing.assert_close(found[0], expected[0], rtol=0, atol=1e-4 * expected[0].abs().max())
    largest = max(gradient.abs().max() for gradient in expected[1].values())
    for name, gradient in expected[1].items():
        # Each parameter on its own scale; the floor is for gradients that are truly zero.
        scale = max(gradient.abs().max(), 1e-2 * largest)
        assert (found[1][name] - gradient).abs().max() <= 1e-4 * scale, name


def assert_matches_equations(network, streams):
    boolean = network.event.num_embeddings - network.measured
    literal = LiteralPave(network.measured, boolean, network.event.embedding_dim).double()
    literal.load_state_dict(network.state_dict())
    expected = outputs_and_gradients(literal, streams)
    assert_same(outputs_and_gradients(network, streams), expected)
    with torch.no_grad():
        scored = torch.cat([network(batch) for batch in streams.batches()]).double()
    assert_same((scored, expected[1]), expected)


@pytest.mark.parametrize(
    ("lengths", "variables", "codes", "width"),
    [
        pytest.param([40, 3, 17, 1, 40], 8, 0, 512, id="padding"),
        pytest.param([20, 9, 14], 3, 4, 512, id="mixed"),
        pytest.param([20, 9, 14], 0, 6, 64, id="boolean"),
        pytest.param([1], 1, 0, 64, id="single-event"),
        pytest.param([60, 50, 9], 20, 3000, 32, id="more-codes-than-width"),
        pytest.param([60, 50, 9], 20, 3000, 128, id="fewer-codes-than-width"),
    ],
)
def test_outputs_and_gradients_match(lengths, variables, codes, width):
    assert_matches_equations(*build(cohort(lengths, variables=variables, codes=codes), width))


def test_attention_in_blocks_matches(monkeypatch):
    monkeypatch.setattr(attention, "PAIRS_PER_BLOCK", 150)
    assert_matches_equations(*build(cohort([40, 13, 8, 7, 5, 2, 1]), 32))


def test_trained_weights_match(stream_data):
    network, streams = build(stream_data.take(slice(64)), 128)
    trainer = Trainer(network, streams, {"batch_size": 16, "learning_rate": 1e-3})
    random = np.random.default_rng(0)
    losses = [trainer.epoch(random) for _ in range(15)]
    assert losses[-1] < losses[0] / 2
    assert_matches_equations(network, streams)


def test_the_default_width_has_the_full_models_parameters():
    assert sum(p.numel() for p in PaveNetwork(8, 0, 512).parameters()) == pytest.approx(2.11e6, 0.01)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
@pytest.mark.parametrize("codes", [2, 3000])
def test_gpu_outputs_and_gradients_match_the_cpus(codes):
    data = cohort([400, 380, 150, 33, 1], variables=8, codes=codes)
    network, streams = build(data, 512)
    expected = outputs_and_gradients(network, streams)
    on_gpu = Streams(data, Encoding.fit(data), torch.device("cuda"))
    network.zero_grad()
    assert_same(outputs_and_gradients(network.cuda(), on_gpu), expected)
