"""Resuming, thousands of codes and faithfulness on a GPU."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from pave_model import assess_faithfulness, cross_validate, load_rounds
from tests.model.cohorts import SMALL, cohort

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
ON_GPU = replace(SMALL, folds=10, epochs=5, learning_rate=1e-3, device="cuda")


@pytest.fixture(scope="module")
def data():
    return cohort([0, 1, 700, *np.random.default_rng(0).integers(2, 200, 300)], folds=10)


def losses(folder):
    histories = [each.model.history for each in load_rounds(folder, "cpu")]
    return [history.train_loss + history.validation_loss for history in histories]


def test_an_interrupted_run_resumes(data, tmp_path):
    def interrupt(done, total):
        if done > 25:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cross_validate("pave", data, ON_GPU, tmp_path / "resumed", progress=interrupt)
    for name in ("resumed", "unbroken"):
        cross_validate("pave", data, ON_GPU, tmp_path / name)
    np.testing.assert_allclose(losses(tmp_path / "resumed"), losses(tmp_path / "unbroken"), atol=1e-5)


def test_thousands_of_codes_train_as_on_the_cpu(tmp_path):
    data = cohort([3000] + [30] * 95, codes=5000)
    for device in ("cpu", "cuda"):
        cross_validate("pave", data, replace(ON_GPU, folds=3, epochs=2, device=device), tmp_path / device)
    np.testing.assert_allclose(losses(tmp_path / "cuda"), losses(tmp_path / "cpu"), atol=1e-3)


def test_faithfulness_is_that_of_the_cpu(stream_data, trained_folder, tmp_path):
    cpu, gpu = (
        assess_faithfulness({"pave": trained_folder}, stream_data, tmp_path, samples=30, device=device)
        for device in ("cpu", "cuda")
    )
    for name in ("faithfulness", "method_importances"):
        for found, expected in zip(gpu[name].to_pylist(), cpu[name].to_pylist(), strict=True):
            assert found == pytest.approx(expected, abs=1e-3)
