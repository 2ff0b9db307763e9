"""PAVE+ against its targets: accuracy beside LightGBM, calibration, training time, shifts and a planted pair.

python -m benchmarks.pave_plus --mortality COHORT --sepsis COHORT --out DIR [--parts ...]
"""

import argparse
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

from benchmarks.comparison import compare, markdown, train
from benchmarks.measure import run_here
from benchmarks.planted import HARMLESS, PLANTED, by_effect, findings, planted_cohort
from pave_model import Dataset, Training
from pave_model.files import read_table
from pave_model.metrics import METRICS
from pave_model.plus import curves, evidence
from pave_model.plus.panel import ASPECT, SUMMARIES
from pave_model.registry import effective_settings, model_class

RIVALS = ["pave_plus", "lightgbm"]
SEEDS, PLANTED_SAMPLES = 10, 2000
UNTESTED_FOLDS = range(3, 10)  # rounds 0 and 1 test the others


def accuracy(options: argparse.Namespace) -> Iterator[str]:
    """Rounds 0 and 1, with the calibration slope among the figures."""
    for cohort, site in (options.mortality, ""), (options.sepsis, ""), (options.sepsis, "B"):
        out = options.out / (cohort.name + (site and f"-to-{site}"))
        for model in RIVALS:
            train(cohort, site, model, out, "cpu")
        yield compare(cohort, site, RIVALS, out)


def speed(options: argparse.Namespace) -> Iterator[str]:
    data = Dataset.read(options.mortality)
    settings = effective_settings("pave_plus", Training())
    used = run_here(lambda: model_class("pave_plus").fit(data, data.take([]), settings))
    yield f"Trained on {len(data):,} stays in {used.seconds:.1f} s, with {used.cpu_seconds:.1f} s of CPU time."


def planted(options: argparse.Namespace) -> Iterator[str]:
    rows = []
    for model in "pave_plus", "pave":
        ranks = []
        for seed in range(SEEDS):
            data, folder = planted_cohort(PLANTED_SAMPLES, seed), options.out / f"planted/{model}/{seed}"
            ranked = [findings(each) for each in by_effect(model, data, folder)]
            ranks.append(
                [ranked.index(pair) + 1 if pair in ranked else np.inf for pair in (PLANTED, HARMLESS)]
            )
        found, harmless = np.transpose(ranks)
        rows.append(
            [model, f"{(found == 1).sum()} of {SEEDS}", f"{np.median(found):g}", f"{harmless.min():g}"]
        )
    yield markdown(["model", "planted pair first", "its median rank", "harmless pair's best rank"], rows)


def shifts(options: argparse.Namespace) -> Iterator[str]:
    """AUROC away from the training population, on folds that `accuracy` never tests."""
    rows = []
    for title, source, targets in _shifts(options):
        held_out, figures = np.asarray(source.fold) == UNTESTED_FOLDS[-1], []
        for model in RIVALS:
            settings = effective_settings(model, Training())
            fitted = model_class(model).fit(source.take(~held_out), source.take(held_out), settings)
            aurocs = [METRICS["binary"](each.labels, fitted.predict(each))["auroc"] for each in targets]
            cases = [each.labels.sum() for each in targets]
            figures.append(f"{np.average(np.array(aurocs), weights=cases):.3f}")
        rows.append([title, *figures])
    yield markdown(["trained on", *RIVALS], rows)


def _shifts(options: argparse.Namespace) -> Iterator[tuple[str, Dataset, list[Dataset]]]:
    """Each training population, and the others. Units are scored apart, since their risks differ."""
    sepsis, mortality = (Dataset.read(folder) for folder in (options.sepsis, options.mortality))
    in_a = read_table(options.sepsis / "samples.parquet")["site"].to_numpy() == "A"
    a, b, stays = (
        data.take(np.isin(np.asarray(data.fold), UNTESTED_FOLDS))
        for data in (sepsis.take(in_a), sepsis.take(~in_a), mortality)
    )
    yield "hospital B", b, [a]
    for name, data, sources in (
        ("A", a, [["medical"], ["surgical"], ["unknown"]]),
        ("2012", stays, [["medical", "coronary"], ["surgical", "cardiac_surgery"]]),
    ):
        units = _units(data)
        for source in sources:
            others = [data.take(units == unit) for unit in np.setdiff1d(units, source)]
            yield f"{name}: {', '.join(source)}", data.take(np.isin(units, source)), others


def _units(data: Dataset) -> np.ndarray:
    owner, units = data.owners, np.full(len(data), "unknown", dtype=object)
    for index, name in enumerate(data.variables):
        if name.startswith("unit_"):
            units[owner[data.variable == index]] = name.removeprefix("unit_")
    return units


def ablations(options: argparse.Namespace) -> Iterator[str]:
    """Each fold that `accuracy` never tests is scored once, by a model trained on five others of them."""
    cohorts = [Dataset.read(folder) for folder in (options.mortality, options.sepsis)]
    for title, model, change in _variants():
        with change:
            figures = [_inner_figures(model, data) for data in cohorts]
        yield f"| {title} | {' | '.join(figures)} |"


def _variants() -> Iterator[tuple[str, str, AbstractContextManager[Any]]]:
    def only(kept: np.ndarray) -> AbstractContextManager[Any]:
        return patch.object(curves, "_HEIGHTS", curves._HEIGHTS * kept)

    def one_prior(
        problem: Any, groupings: Any, squares: np.ndarray, fit: Any = evidence._single_priors
    ) -> Any:
        return fit(problem, [0 * groupings[0]], squares)

    yield "pave_plus", "pave_plus", nullcontext()
    yield "no pairs", "pave_plus", patch.multiple(evidence, PAIR_SHARE=0, STANDOUT_ROOM=0)
    yield "one prior for all variables", "pave_plus", patch.object(evidence, "_single_priors", one_prior)
    yield "monotone curves", "pave_plus", only(np.isin(range(curves.WAVES), [0, curves.RANK_WAVES]))
    yield "no trend", "pave_plus", only(ASPECT[:, None] != 1)
    yield "no timing", "pave_plus", only(((ASPECT != 2) | (np.array(SUMMARIES) == "measured"))[:, None])
    yield "lightgbm", "lightgbm", nullcontext()
    yield (
        "lightgbm, same summaries",
        "lightgbm",
        patch.object(model_class("lightgbm"), "SUMMARIES", SUMMARIES),
    )


def _inner_figures(model: str, data: Dataset) -> str:
    labels, scores = [], []
    for step in range(len(UNTESTED_FOLDS)):
        test, validation, learned = (
            data.take(np.isin(np.asarray(data.fold), folds))
            for folds in np.split(np.roll(UNTESTED_FOLDS, -step), [1, 2])
        )
        fitted = model_class(model).fit(learned, validation, effective_settings(model, Training()))
        labels.append(test.labels)
        scores.append(fitted.predict(test))
    figures = METRICS["binary"](np.concatenate(labels), np.concatenate(scores))
    return " / ".join(format(figures[name], ".3f") for name in ("auroc", "auprc"))


def main() -> None:
    parts = {part.__name__: part for part in (accuracy, speed, planted, shifts, ablations)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mortality", type=Path, required=True, help="2012's hospital_mortality-at48h")
    parser.add_argument("--sepsis", type=Path, required=True, help="2019's sepsis3-6h")
    parser.add_argument("--out", type=Path, required=True, help="finished rounds there are not trained again")
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    options = parser.parse_args()
    for name in options.parts:
        for text in parts[name](options):
            print(text, flush=True)


if __name__ == "__main__":
    main()
