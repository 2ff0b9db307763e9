"""Cross-validation: train each round, save it, and score the folds that it never saw."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from pave_model.data import Dataset
from pave_model.errors import ModelError, TooFewSamples
from pave_model.files import read_document, remove, write_document, write_table
from pave_model.metrics import METRICS, confusion_matrix, summarise
from pave_model.registry import effective_settings, model_class, model_info
from pave_model.rounds import Round, load_round, load_rounds, read_recipe, save_round, saved_rounds
from pave_model.settings import Training

__all__ = ["cross_validate", "load_rounds", "split_folds"]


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
    again; any other round there is removed. `progress` gets the epochs done and their total.
    """
    folder = Path(folder)
    settings = effective_settings(name, training)
    runs = range(settings.pop("rounds"))
    fold = _checked_folds(name, data, training.folds, runs)
    recipe = {"model": name, "settings": settings, "seed": seed, "data": data.digest()}
    _remove_other_rounds(folder, recipe, runs)
    epochs = settings.get("epochs", 1)

    def report(run: int, done: int) -> None:
        if progress:
            progress(run * epochs + done, len(runs) * epochs)

    validation_scores, test_scores, figures, details, confusions = [], [], [], [], []
    for run in runs:
        report(run, 0)
        split = split_folds(training.folds, run)
        train, validation, test = (data.take(np.isin(fold, folds)) for folds in split)
        if run not in saved_rounds(folder):
            model = model_class(name).fit(
                train,
                validation,
                settings,
                seed=int(np.random.SeedSequence([seed % 2**64, run]).generate_state(1)[0]),
                device=training.device,
                on_epoch=partial(report, run),
            )
            save_round(folder, Round(run, model, recipe, split[1], split[2]))
        # Scoring with the saved model makes a resumed run the same as an unbroken one.
        model = load_round(saved_rounds(folder)[run], training.device).model
        scores = model.predict(test)
        test_scores.append(score_table(test, run, scores))
        validation_scores.append(score_table(validation, run, model.predict(validation)))
        figures.append(METRICS[data.target](test.labels, scores))
        if data.target == "multiclass":
            confusions.append(confusion_matrix(test.labels, scores))
        sizes = {"train": len(train), "validation": len(validation), "test": len(test)}
        details.append({"run": run, **figures[-1], "samples": sizes})
    report(runs[-1], epochs)

    write_table(folder / "predictions.parquet", pa.concat_tables(test_scores))
    write_table(folder / "validation.parquet", pa.concat_tables(validation_scores))
    metrics = {
        "model": name,
        "target": data.target,
        **summarise(figures),
        "samples": len(data),
        "samples_without_events": int((data.lengths == 0).sum()),
        "settings": effective_settings(name, training),
        "seed": seed,
        "rounds": details,
    }
    if confusions:
        metrics |= {"classes": list(data.classes), "confusion": np.sum(confusions, axis=0).tolist()}
    write_document(folder / "metrics.json", metrics)
    return read_document(folder / "metrics.json")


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
