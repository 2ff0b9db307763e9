"""Write a seeded, made-up MIMIC-III of any size, in the full database's own file format."""

from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import polars as pl
from isal.igzip import IGzipFile

from pipelines.errors import PaveError
from pipelines.progress import progress_bar
from pipelines.synthetic.admissions import administrative_tables
from pipelines.synthetic.charts import chart_events
from pipelines.synthetic.folders import synthetic_folder
from pipelines.synthetic.items import dictionary_tables
from pipelines.synthetic.labs import lab_events
from pipelines.synthetic.population import draw_stays
from pipelines.synthetic.tables import COLUMNS, append_rows
from pipelines.synthetic.treatment import treatment_tables

# These two bound the rows that are in memory at once.
PATIENTS_PER_CHUNK = 250
MAX_IRRELEVANT_SHARE = 0.95


def write_mimic3(folder: Path, patients: int, seed: int = 0, irrelevant_share: float = 0.1) -> None:
    """Write the tables and the marker into `folder`. The same arguments give the same bytes.

    `irrelevant_share` is the share of chart rows that no variable uses, about 0.86 in MIMIC-III.
    It changes neither the patients nor their measurements.
    """
    if patients < 1:
        raise PaveError(f"patients must be at least 1, not {patients}")
    if seed < 0:
        raise PaveError(f"seed must be 0 or more, not {seed}")
    if not 0 <= irrelevant_share <= MAX_IRRELEVANT_SHARE:
        raise PaveError(f"irrelevant_share must be from 0 to {MAX_IRRELEVANT_SHARE}, not {irrelevant_share}")
    arguments = {"patients": patients, "seed": seed, "irrelevant_share": irrelevant_share}
    with synthetic_folder(
        folder, lambda name: name.upper().partition(".")[0] in COLUMNS, arguments
    ) as staging:
        _write_tables(staging, _chunks(patients, seed, irrelevant_share))


def _chunks(patients: int, seed: int, irrelevant_share: float) -> Iterator[dict[str, pl.DataFrame]]:
    yield dictionary_tables()
    with progress_bar("Writing synthetic patients") as report:
        for first in range(0, patients, PATIENTS_PER_CHUNK):
            report(first, patients)
            # Charts and labs have generators of their own, as their size changes how much they draw.
            rng, chart_rng, lab_rng = np.random.default_rng([seed, first]).spawn(3)
            stays = draw_stays(range(first, min(first + PATIENTS_PER_CHUNK, patients)), rng)
            yield administrative_tables(stays, rng) | treatment_tables(stays, rng)
            yield {"CHARTEVENTS": chart_events(stays, irrelevant_share, chart_rng)}
            yield {"LABEVENTS": lab_events(stays, irrelevant_share, lab_rng)}


def _write_tables(folder: Path, chunks: Iterator[dict[str, pl.DataFrame]]) -> None:
    written: Counter[str] = Counter()
    with ExitStack() as stack:
        files = {
            table: stack.enter_context(IGzipFile(folder / f"{table}.csv.gz", "wb", 1, mtime=0))
            for table in COLUMNS
        }
        for chunk in chunks:
            for table, rows in chunk.items():
                append_rows(files[table], table, rows, written[table], header=table not in written)
                written[table] += rows.height
