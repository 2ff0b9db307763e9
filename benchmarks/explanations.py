"""PAVE's explanations beside the usual ways to get them: `python -m benchmarks.explanations`.

Shapley values are timed against `shap.KernelExplainer` on the literal and on the folded model,
and pattern contributions against the literal equations. Each pair must give the same figures.
"""

import argparse
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import shap
import torch

from benchmarks.literal import LiteralPave
from benchmarks.model import random_cohort, seconds
from pave_model.data import Dataset
from pave_model.explain.masks import rescored
from pave_model.explain.shapley import shapley_values
from pave_model.findings import findings_of
from pave_model.networks import as_array
from pave_model.pave.model import Pave
from pave_model.registry import effective_settings
from pave_model.settings import Training
from pave_model.training import denormals_flushed


class LiteralModel(Pave):
    """A trained PAVE that computes the equations as printed."""

    @classmethod
    def of(cls, model: Pave) -> "LiteralModel":
        network = LiteralPave(len(model.encoding.measured), len(model.encoding.boolean), model.shape["width"])
        network.load_state_dict(model.network.state_dict())
        return replace(cls(**vars(model)), network=network.to(model.device))

    @torch.no_grad()
    @denormals_flushed()
    def outputs(self, data: Dataset) -> np.ndarray:
        logits = self.baseline + self.demographic_effects(data)
        for batch in self.inputs(data).batches():
            logits[batch.rows] = as_array(self.network(batch))
        return logits


def kernel_shap(model: Pave, data: Dataset) -> np.ndarray:
    """`shap.KernelExplainer`'s values as [samples, variables], scoring its masks in batches."""
    data, present = data.anchored(), np.ones(len(data.variables))

    def explain(row: int) -> np.ndarray:
        def score(masks: np.ndarray) -> np.ndarray:
            return rescored(model, data, np.full(len(masks), row), masks > 0)

        explainer = shap.KernelExplainer(score, np.zeros((1, len(present))))
        return np.asarray(explainer.shap_values(present, l1_reg=False, silent=True))

    return np.array([explain(row) for row in range(len(data))])


def grouped_shapley(model: Pave, data: Dataset) -> np.ndarray:
    return shapley_values(model, data)["value"].to_numpy().reshape(len(data), -1)


@torch.no_grad()
@denormals_flushed()
def literal_rates(model: Pave, data: Dataset) -> np.ndarray:
    """Equation 10 summed by finding, as the norm of each sample's matrix. It has no signed effects."""
    assert isinstance(model.network, LiteralPave)
    findings, norms = findings_of(data, model.edges), np.zeros(len(data))
    for batch in model.inputs(data).batches():
        for row, rates in zip(batch.rows, model.network.rates(batch), strict=True):
            own = findings[data.offsets[row] : data.offsets[row + 1]]
            member = torch.tensor(own[:, None] == np.unique(own)).to(rates)
            norms[row] = np.linalg.norm(as_array(member.T @ rates[: len(own), : len(own)] @ member))
    return norms


def folded_rates(model: Pave, data: Dataset) -> np.ndarray:
    norms = {each.row: np.linalg.norm(each.rate) for each in model.contributions(data)}
    return np.array([norms[row] for row in range(len(data))])


def per_sample(
    explain: Callable[[Pave, Dataset], np.ndarray], model: Pave, data: Dataset, repeats: int
) -> tuple[float, np.ndarray]:
    """Seconds a sample, and the result."""
    results = []
    return seconds(lambda: results.append(explain(model, data)), repeats) / len(data), results[-1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--variables", type=int, default=8, help="up to 11, so that both sides are exact")
    parser.add_argument("--events", type=int, default=400)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--quick", action="store_true", help="one repeat on fewer samples")
    options = parser.parse_args()
    slow_samples, repeats = (1, 1) if options.quick else (2, 3)
    data = random_cohort(64, options.events, options.variables, boolean=False)
    model = Pave.fit(data, data, effective_settings("pave", Training(epochs=5)), device=options.device)
    literal = LiteralModel.of(model)

    # KernelExplainer takes a sample at a time, so a few of them give its rate.
    few, several = data.take(slice(slow_samples)), data.take(slice(8 * slow_samples))
    shapley = per_sample(grouped_shapley, model, data, 5 * repeats)
    comparisons = {
        "Shapley, KernelExplainer on literal": (per_sample(kernel_shap, literal, few, repeats), shapley),
        "Shapley, KernelExplainer on folded": (per_sample(kernel_shap, model, several, repeats), shapley),
        "patterns, literal equations": (
            per_sample(literal_rates, literal, data, repeats),
            per_sample(folded_rates, model, data, 5 * repeats),
        ),
    }
    print(
        f"{options.variables} variables, {options.events} events, width 512, {options.device}, "
        f"{torch.get_num_threads()} threads; times are per sample"
    )
    for name, ((slow, expected), (fast, found)) in comparisons.items():
        gap = np.abs(found[: len(expected)] - expected).max()
        times = f"{slow * 1e3:8.1f} ms   ours {fast * 1e3:.2f} ms   {slow / fast:.0f}x"
        print(f"{name:36} {times}   largest difference {gap:.0e}")


if __name__ == "__main__":
    main()
