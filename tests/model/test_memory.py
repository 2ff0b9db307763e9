"""One very long sample among short ones costs memory in line with its length, not its square."""

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from pave_model.pave.model import Pave
from tests.model.cohorts import cohort


class LargestTensor(TorchDispatchMode):
    elements = 0

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **(kwargs or {}))
        for tensor in result if isinstance(result, tuple) else [result]:
            if isinstance(tensor, torch.Tensor):
                self.elements = max(self.elements, tensor.numel())
        return result


@pytest.mark.parametrize("codes", [2, 120])
def test_a_10000_event_sample_trains_scores_and_is_explained_in_small_tensors(codes, set_cores):
    set_cores(1)  # the watch sees only its own thread
    data = cohort([10_000] + [10] * 63, codes=codes)
    settings = {"epochs": 1, "patience": None, "batch_size": 64, "learning_rate": 1e-3, "width": 16}
    with LargestTensor() as largest:
        model = Pave.fit(data, data.take([1]), settings, device="cpu")
        longest = data.take([0])
        (logit,), (found,) = model.outputs(longest), model.contributions(longest)
    assert 10_000 < largest.elements < 3_000_000  # its attention matrix would have 100 million
    total = model.baseline + model.demographic_effects(longest)[0] + found.effect.sum()
    assert total == pytest.approx(logit, abs=1e-4)
