"""Pattern contributions for each test sample, and the ranked table of patterns."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from pave_model.data import Dataset
from pave_model.errors import ModelError
from pave_model.explain.held_out import HeldOut
from pave_model.explain.pattern_ranking import Ranking
from pave_model.explain.pattern_rows import PatternRows, Vocabulary, distinct
from pave_model.files import published, write_table
from pave_model.interface import PatternModel

CONTRIBUTIONS = pa.schema(
    {
        "sample_id": pa.int64(),
        "run": pa.int64(),
        "pattern": pa.string(),
        "rate": pa.float64(),
        "effect": pa.float64(),
    }
)
ADDITIVITY_TOLERANCE = 1e-4
ROWS_PER_CHUNK = 1 << 21


def explain_patterns(
    model_folder: str | Path, data: Dataset, out_folder: str | Path, device: str = "auto"
) -> pa.Table:
    """Explains each sample with the rounds that tested it, and returns the ranked patterns.

    Writes `contributions.parquet` and `patterns.parquet`. `data` is the cross-validated cohort.
    """
    held_out, out_folder = HeldOut.load(model_folder, data, device), Path(out_folder)
    models = [each.model for each in held_out.rounds if isinstance(each.model, PatternModel)]
    if not models:
        raise ModelError(f"The model in {model_folder} has no patterns.")
    runs = np.array([each.run for each in held_out.rounds])
    vocabulary = Vocabulary(models, data)
    ranking = Ranking(held_out, vocabulary)
    gaps = [0.0]
    with (
        published(out_folder / "contributions.parquet") as partial,
        pq.ParquetWriter(partial, CONTRIBUTIONS, use_dictionary=CONTRIBUTIONS.names[:3]) as writer,
    ):
        for chunk in _patient_chunks(held_out, vocabulary.size):
            parts = []
            for place in np.flatnonzero(held_out.tested[:, chunk].any(1)):
                rows = chunk[held_out.tested[place, chunk]]
                model, part = models[place], data.take(rows)
                found = vocabulary.rows(model, part)
                sums = model.baseline + np.bincount(found.row, found.effect)
                gaps.append(np.abs(sums - model.outputs(part)).max())
                parts.append((np.full(len(found.row), place), *found._replace(row=rows[found.row])))
            places, *columns = map(np.concatenate, zip(*parts, strict=True))
            found = PatternRows(*columns)
            patterns, index = distinct(found.pattern)
            names = vocabulary.describe(patterns)["pattern"].take(index)
            columns = [data.sample_id[found.row], runs[places], names, found.rate, found.effect]
            writer.write_table(pa.table(columns, schema=CONTRIBUTIONS))
            ranking.add(found, places, patterns, index)
    ranked = ranking.table().replace_schema_metadata({"additivity_error": str(np.max(gaps))})
    write_table(out_folder / "patterns.parquet", ranked)
    return ranked


def additivity_error(patterns: pa.Table | str | Path) -> float:
    """The largest gap between a logit and its baseline plus effects, from the ranked table or its file."""
    schema = patterns.schema if isinstance(patterns, pa.Table) else pq.read_schema(patterns)
    return float(schema.metadata[b"additivity_error"])


def sample_patterns(model: PatternModel, data: Dataset) -> pa.Table:
    """The contributions of a few samples under one model, with each pattern's findings.

    `first_finding` and `second_finding` are the numbers that `model.event_findings` gives.
    """
    vocabulary = Vocabulary([model], data)
    found = vocabulary.rows(model, data)
    first, second = vocabulary.findings(found.pattern)
    return pa.table(
        {
            "sample_id": data.sample_id[found.row],
            **vocabulary.describe(found.pattern),
            "first_finding": first,
            "second_finding": second,
            "rate": found.rate,
            "effect": found.effect,
        }
    )


def _patient_chunks(held_out: HeldOut, findings: int) -> Iterator[np.ndarray]:
    """The tested rows, in chunks of whole patients, so that counts of patients can be summed."""
    data, tests = held_out.data, held_out.tested.sum(0)
    # Patients whom the same rounds tested lie together, so a chunk needs few models.
    first_round = np.full(len(data), len(held_out.rounds))
    patient = distinct(data.subject)[1]
    np.minimum.at(first_round, patient, held_out.tested.argmax(0))
    order = np.lexsort((patient, first_round[patient]))
    order = order[tests[order] > 0]
    lengths = data.lengths[order]
    size = tests[order] * (np.minimum(lengths, findings) ** 2 // 2 + lengths + 1)
    chunk = (np.cumsum(size) - size) // ROWS_PER_CHUNK
    patient_starts = np.flatnonzero(np.diff(patient[order])) + 1
    cuts = patient_starts[np.diff(chunk[patient_starts], prepend=0) > 0]
    yield from filter(len, np.split(order, cuts))
