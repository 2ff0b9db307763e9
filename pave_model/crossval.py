"""Cross-validation: train each round, save it, and score the folds that it never saw."""

import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from threadpoolctl import threadpool_limits

from pave_model.cores import check_stopped, cores, spread
from pave_model.data import Dataset
from pave_model.errors import ModelError, TooFewSamples
from pave_model.files import read_document, remove, write_document, write_table
from pave_model.metrics import METRICS, Figures, confusion_matrix, summarise
from pave_model.registry import effective_settings, model_class, model_info
from pave_model.rounds import Round, load_round, read_recipe, save_round, saved_rounds
from pave_model.settings import Training

MOST_EVENTS = 40_000_000  # in the cohort, times the rounds in training: each round holds its own copy
IN_TURN = ("rf",)  # it spreads its own trees over the cores


class _Tested(NamedTuple):
    test: pa.Table
    validation: pa.Table
    figures: Figures
    sizes: dict[str, int]
    confusion: np.ndarray | None


def split_folds(folds: int, run: int) -> tuple[list[int], list[int], list[int]]:
    """A round's training, validation and test folds, in shares as near 7:1:2 as `folds` allows."""
    order = [(run + step) % folds for step in range(folds)]
    tested = max(1, round(folds / 5))
    held_out = tested + max(1, round(folds / 10))
    return order[held_out:], order[tested:held_out], order[:tested]


def cross_validate(
    name: str,
    data: Dataset,
    training: Training,
    folder: str | Path,
    seed: int = 0,
    progress: Callable[[int, int], None] | None = None,
) -> dict[str, Any]:
    """Trains and tests the model `name`, writes the results into `folder`, and returns the metrics.

    A round that `folder` already holds for the same data, settings and seed is not trained
    again; any other round there is removed. `progress` gets the epochs done and their total,
    one call at a time, from any thread.
    """
    folder = Path(folder)
    settings = effective_settings(name, training)
    runs = range(settings.pop("rounds"))
    fold = _checked_folds(name, data, training.folds, runs)
    recipe = {"model": name, "settings": settings, "seed": seed, "data": data.digest()}
    _remove_other_rounds(folder, recipe, runs)
    epochs = settings.get("epochs", 1)

    done, reporting = dict.fromkeys(runs, 0), Lock()

    def report(run: int, epoch: int) -> None:
        check_stopped()
        with reporting:
            done[run] = epoch
            if progress:
                progress(sum(done.values()), len(runs) * epochs)

    def train_and_test(run: int) -> _Tested:
        report(run, 0)
        split = split_folds(training.folds, run)
        train, validation, test = (np.isin(fold, folds) for folds in split)
        if run not in saved_rounds(folder):
            model = model_class(name).fit(
                data.take(train),
                data.take(validation),
                settings,
                seed=int(np.random.SeedSequence([seed % 2**64, run]).generate_state(1)[0]),
                device=training.device,
                on_epoch=partial(report, run),
            )
            save_round(folder, Round(run, model, recipe, split[1], split[2]))
        # Scoring with the saved model makes a resumed run the same as an unbroken one.
        saved = load_round(saved_rounds(folder)[run], training.device)
        tested = _test(saved, int(train.sum()), data.take(validation), data.take(test))
        report(run, epochs)
        return tested

    results = _each_round(name, data, training.device, train_and_test, runs)
    write_table(folder / "predictions.parquet", pa.concat_tables(each.test for each in results))
    write_table(folder / "validation.parquet", pa.concat_tables(each.validation for each in results))
    metrics = {
        "model": name,
        "target": data.target,
        **summarise([each.figures for each in results]),
        "samples": len(data),
        "samples_without_events": int((data.lengths == 0).sum()),
        "settings": effective_settings(name, training),
        "seed": seed,
        "rounds": [{"run": run, **each.figures, "samples": each.sizes} for run, each in enumerate(results)],
    }
    if confusions := [each.confusion for each in results if each.confusion is not None]:
        metrics |= {"classes": list(data.classes), "confusion": np.sum(confusions, axis=0).tolist()}
    write_document(folder / "metrics.json", metrics)
    return read_document(folder / "metrics.json")


def _each_round(
    name: str, data: Dataset, device: str, work: Callable[[int], _Tested], runs: range
) -> list[_Tested]:
    """As many rounds at a time as the device and memory allow, each on one thread."""
    fitting = MOST_EVENTS // max(1, len(data.time))
    model_class(name)  # first, since a library's threads can be limited only once it is loaded
    if not model_info(name).uses_gpu:
        at_once = 1 if name in IN_TURN else cores()
        # Threads share their warning filters, so a round of lr that ends would lift another round's.
        # Told by its text, since pave_plus has no other need to import scikit-learn.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", message=".* converge", module="sklearn")
            return spread(work, runs, min(at_once, fitting), partial(threadpool_limits, 1))
    # Only networks need PyTorch, which is slow to import.
    from pave_model.devices import one_thread, working_device

    at_once = cores() if working_device(device).type == "cpu" else 1
    return spread(work, runs, min(at_once, fitting), one_thread)


def _test(trained: Round, trained_on: int, validation: Dataset, test: Dataset) -> _Tested:
    scores = trained.model.predict(test)
    return _Tested(
        score_table(test, trained.run, scores),
        score_table(validation, trained.run, trained.model.predict(validation)),
        METRICS[test.target](test.labels, scores),
        {"train": trained_on, "validation": len(validation), "test": len(test)},
        confusion_matrix(test.labels, scores) if test.target == "multiclass" else None,
    )


def _checked_folds(name: str, data: Dataset, folds: int, runs: range) -> np.ndarray:
    """Each sample's fold. Refuses before any round has spent time on a run that cannot finish."""
    if data.target not in model_info(name).targets:
        raise ModelError(f"The model {name} cannot predict a {data.target} target.")
    if data.fold is None:
        raise ModelError("The samples need a fold column for cross-validation.")
    if data.folds not in (None, folds) or not np.isin(data.fold, range(folds)).all():
        raise ModelError(f"The samples are not in folds 0 to {folds - 1}, as folds={folds} needs.")
    patient_folds = np.unique(data.subject * folds + data.fold)
    if data.split != "rows" and len(patient_folds) > len(np.unique(data.subject)):
        raise ModelError("A patient has samples in two folds, so tests would not be independent.")
    for run in runs:
        usable = np.isin(data.fold, split_folds(folds, run)[0]) & (data.lengths > 0)
        if len(np.unique(data.labels[usable])) < 2:
            raise TooFewSamples(
                f"The training folds of round {run} hold {usable.sum()} samples with events, "
                "and fewer than two different labels among them."
            )
    return data.fold


def _remove_other_rounds(folder: Path, recipe: dict[str, Any], runs: range) -> None:
    for run, path in saved_rounds(folder).items():
        if run not in runs or read_recipe(path) != recipe:
            for result in ("metrics.json", "predictions.parquet", "validation.parquet"):
                remove(folder / result)
            # Renamed first, so that a kill cannot leave half a round under a round's name.
            discarded = path.with_name(".discarded")
            remove(discarded)
            remove(path.rename(discarded))


def score_table(data: Dataset, run: int, scores: np.ndarray) -> pa.Table:
    columns = {"score": scores} if scores.ndim == 1 else {f"score_{i}": s for i, s in enumerate(scores.T)}
    return pa.table({"sample_id": data.sample_id, "run": np.full(len(data), run), **columns})
