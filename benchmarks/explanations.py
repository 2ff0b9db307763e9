"""PAVE's explanations beside the usual ways to get them: `python -m benchmarks explanations`.

Shapley values are timed against `shap.KernelExplainer` on the literal and on the folded model,
and pattern contributions against the literal equations. Each pair must give the same figures.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import torch

from benchmarks.literal import LiteralPave, LiteralTraining
from benchmarks.measure import Options, Row, Usage, median_of, run_here, run_self_timed
from benchmarks.model import random_cohort
from pave_model.data import Dataset
from pave_model.devices import denormals_flushed
from pave_model.explain.masks import rescored
from pave_model.explain.shapley import shapley_values
from pave_model.findings import findings_of
from pave_model.networks import as_array
from pave_model.pave.model import Pave
from pave_model.registry import effective_settings
from pave_model.settings import Training


class LiteralModel(Pave):
    """A trained PAVE that computes the equations as printed."""

    @classmethod
    def of(cls, model: Pave) -> "LiteralModel":
        network = LiteralTraining.build(model.encoding, model.shape, outputs=1)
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
    import shap  # Here, since the GPU tests share this module on machines that lack it.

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
) -> Usage:
    """The time for one sample, with the result for all."""
    explain(model, data.take(slice(1)))
    return median_of(repeats, lambda: run_here(explain, model, data)).scaled(1 / len(data))


def rows(options: Options) -> Iterator[Row]:
    events, slow_samples, repeats = (100, 1, 1) if options.quick else (400, 2, 3)
    # With up to 11 variables, both sides' Shapley values are exact.
    data = random_cohort(64, events, variables=8, boolean=False)
    model = Pave.fit(data, data, effective_settings("pave", Training(epochs=5)), device="cpu")
    literal = LiteralModel.of(model)

    def compared(what: str, ours: Usage, baseline: str, theirs: Usage, target: str) -> Row:
        np.testing.assert_allclose(ours.result[: len(theirs.result)], theirs.result, atol=1e-4)
        return Row(f"{what} of a sample, 8 variables x {events} events", ours, baseline, theirs, target)

    rates = run_self_timed(per_sample, folded_rates, model, data, 5 * repeats)
    theirs = run_self_timed(per_sample, literal_rates, literal, data, repeats)
    yield compared("Pattern contributions", rates, "The literal equations", theirs, "30")
    shapley = run_self_timed(per_sample, grouped_shapley, model, data, 5 * repeats)
    # KernelExplainer takes a sample at a time, so a few of them give its rate.
    forms = ("literal", literal, slow_samples, "500"), ("folded", model, 8 * slow_samples, "10")
    for form, scorer, samples, target in forms:
        theirs = run_self_timed(per_sample, kernel_shap, scorer, data.take(slice(samples)), 1)
        yield compared(
            "Shapley values", shapley, f"shap's KernelExplainer on the {form} model", theirs, target
        )
