"""Shapley values over variables for any model, where an absent variable is one that was not measured."""

from collections.abc import Iterator, Sequence
from itertools import tee
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from pave_model.data import Dataset
from pave_model.errors import ModelError
from pave_model.explain.held_out import HeldOut
from pave_model.explain.importances import attention_weights, tree_importances
from pave_model.explain.masks import players, score_masks
from pave_model.explain.shapley_tables import importance_table, summary_table
from pave_model.explain.solver import design
from pave_model.files import read_document, read_table, remove, write_document, write_table
from pave_model.interface import AttentionModel, Model

SHAPLEY = pa.schema(
    {
        "sample_id": pa.int64(),
        "run": pa.int64(),
        "variable": pa.string(),
        "class": pa.string(),
        "value": pa.float64(),
        "error": pa.float64(),
        "mean_value": pa.float64(),
        "attention": pa.float64(),
        "base": pa.float64(),
        "output": pa.float64(),
    }
)
SAMPLES_PER_CHUNK = 256


def explain_shapley(
    model_folder: str | Path,
    data: Dataset,
    out_folder: str | Path,
    samples: int | None = 200,
    seed: int = 0,
    device: str = "auto",
    pairs: int | None = None,
) -> dict[str, Any]:
    """Explains `samples` of the cross-validated cohort, or all, each by a round that never saw it.

    Writes `shapley.parquet`, `shapley_importance.parquet`, `shapley_summary.parquet` and
    `shapley.json`, and returns the last. `pairs` sets how many coalitions are sampled.
    """
    held_out, out_folder = HeldOut.load(model_folder, data, device), Path(out_folder)
    rows = held_out.choose(samples, seed)
    values = held_out_values(held_out, rows, seed, pairs)
    remove(out_folder / "shapley.json")  # written last, so that it vouches for the tables
    write_table(out_folder / "shapley.parquet", values)
    write_table(out_folder / "shapley_importance.parquet", _importance(held_out, values))
    write_table(out_folder / "shapley_summary.parquet", summary_table(values))
    sums = values.group_by(["sample_id", "class"]).aggregate(
        [("value", "sum"), ("base", "max"), ("output", "max")]
    )
    gaps = sums["value_sum"].to_numpy() + sums["base_max"].to_numpy() - sums["output_max"].to_numpy()
    document = {
        "target": data.target,
        "samples": len(rows),
        "additivity_error": float(np.abs(gaps).max(initial=0)),
        "largest_sampling_error": float(values["error"].to_numpy().max(initial=0)),
        "source": _source(held_out, samples, seed),
    }
    write_document(out_folder / "shapley.json", document)
    return read_document(out_folder / "shapley.json")


def explain_record(
    model_folder: str | Path, data: Dataset, sample_id: int, seed: int = 0, device: str = "auto"
) -> pa.Table:
    """One sample's rows of `shapley.parquet`. `data` is the cross-validated cohort."""
    return _asked_for(model_folder, data, [sample_id], None, seed, device)[1]


def explain_group(
    model_folder: str | Path,
    data: Dataset,
    sample_ids: Sequence[int] | np.ndarray,
    samples: int | None = 200,
    seed: int = 0,
    device: str = "auto",
) -> pa.Table:
    """`shapley_importance.parquet` for up to `samples` of a group, such as one subject's windows."""
    return _importance(*_asked_for(model_folder, data, sample_ids, samples, seed, device))


def shapley_values(
    model: Model, data: Dataset, seed: int = 0, pairs: int | None = None, run: int | None = None
) -> pa.Table:
    """Rows like those of `shapley.parquet` for any samples under one model, whoever it was trained on."""
    if pairs is not None and pairs < 2:
        raise ModelError(f"The number of pairs of coalitions must be at least 2, not {pairs}.")
    tables = [SHAPLEY.empty_table()]
    rows = np.flatnonzero(data.lengths)
    for start in range(0, len(rows), SAMPLES_PER_CHUNK):
        chunk = data.take(rows[start : start + SAMPLES_PER_CHUNK])
        columns = map(np.concatenate, zip(*_sample_columns(model, chunk, seed, pairs), strict=True))
        row, variable, output_index, value, error, mean_value, base = columns
        classes = [str(name) for name in data.classes] if data.target == "multiclass" else [None]
        attention = attention_weights(model, chunk) if isinstance(model, AttentionModel) else None
        table = [
            chunk.sample_id[row],
            pa.repeat(pa.scalar(run, pa.int64()), len(row)),
            pa.array(data.variables).take(variable),
            pa.array(classes, pa.string()).take(output_index),
            value,
            error,
            pa.array(mean_value, mask=np.isnan(mean_value)),
            pa.nulls(len(row)) if attention is None else attention[row, variable],
            base,
            # From the model's ordinary path, so that adding up is a check on the mask scorer.
            model.outputs(chunk).reshape(len(chunk), -1)[row, output_index],
        ]
        tables.append(pa.table(table, names=SHAPLEY.names).cast(SHAPLEY))
    return pa.concat_tables(tables)


def held_out_values(held_out: HeldOut, rows: np.ndarray, seed: int, pairs: int | None = None) -> pa.Table:
    tables = [
        shapley_values(each.model, part, seed, pairs, each.run) for each, part in held_out.by_round(rows)
    ]
    return pa.concat_tables([SHAPLEY.empty_table(), *tables]).sort_by("sample_id")


def saved_values(folder: Path, held_out: HeldOut, samples: int | None, seed: int) -> pa.Table | None:
    """The `shapley.parquet` in this folder, if it is of these very rounds and samples."""
    path = folder / "shapley.json"
    if path.exists() and read_document(path).get("source") == _source(held_out, samples, seed):
        return read_table(folder / "shapley.parquet")
    return None


def _source(held_out: HeldOut, samples: int | None, seed: int) -> dict[str, Any]:
    runs = [each.run for each in held_out.rounds]
    return {"recipe": held_out.rounds[0].recipe, "runs": runs, "samples": samples, "seed": seed}


def _asked_for(
    folder: str | Path, data: Dataset, sample_ids: Any, samples: int | None, seed: int, device: str
) -> tuple[HeldOut, pa.Table]:
    held_out = HeldOut.load(folder, data, device)
    rows = held_out.choose(samples, seed, among=held_out.rows_of(sample_ids))
    if not len(rows):
        raise ModelError(f"No sample asked for has events and lies in a test fold of the model in {folder}.")
    return held_out, held_out_values(held_out, rows, seed)


def _importance(held_out: HeldOut, values: pa.Table) -> pa.Table:
    return importance_table(values, held_out.data, tree_importances(held_out.rounds, held_out.data.variables))


def _sample_columns(
    model: Model, data: Dataset, seed: int, pairs: int | None
) -> Iterator[tuple[np.ndarray, ...]]:
    """Per sample: row, variable, output index, value, error, mean value and base, a cell per table row."""
    known = players(model, data)
    # Seeded by the sample, so that its values are the same alone as among others.
    randoms = (np.random.default_rng([seed % 2**64, int(each) % 2**64]) for each in data.sample_id)
    designs, again = tee(
        design(len(each), random, pairs) for each, random in zip(known, randoms, strict=True)
    )
    scored = score_masks(model, data, (each.masks for each in again))
    for row, (plan, worths) in enumerate(zip(designs, scored, strict=True)):
        events = slice(*data.offsets[row : row + 2])
        measured, index = np.unique(data.variable[events], return_inverse=True)
        has_value = ~np.isnan(data.value[events])
        sums, counts = (np.bincount(index, x) for x in (np.nan_to_num(data.value[events]), has_value))
        mean = sums / np.where(counts > 0, counts, np.nan)
        # A variable that training never saw is no player, and keeps its zero.
        solved = np.zeros((2, len(measured), worths.shape[1]))
        solved[:, np.searchsorted(measured, known[row])] = plan.solve(worths)
        place, output = np.indices(solved.shape[1:]).reshape(2, -1)
        value, error = solved.reshape(2, -1)
        yield np.full(len(place), row), measured[place], output, value, error, mean[place], worths[0, output]
