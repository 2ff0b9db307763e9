"""The cohort folders that the model's benchmarks read."""

import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from benchmarks.measure import Options, Unmeasured
from pave_model.files import write_document, write_table

MORTALITY = "hospital_mortality-at48h"


def random_tables(lengths: Sequence[int], variables: int, boolean: bool) -> tuple[pa.Table, pa.Table]:
    random = np.random.default_rng(0)
    ids, total = np.arange(len(lengths)), sum(lengths)
    samples = {
        "sample_id": ids,
        "label": random.integers(2, size=len(ids)),
        "age": random.integers(18, 95, len(ids)),
        "gender": random.choice(["F", "M"], len(ids)),
        "fold": ids % 10,
    }
    events = pa.table(
        {
            "sample_id": np.repeat(ids, lengths),
            "time": random.integers(48 * 60, size=total).astype("M8[m]").astype("M8[us]"),
            "variable": random.integers(variables, size=total).astype(str),
            "value": np.full(total, np.nan) if boolean else random.normal(size=total),
        }
    )
    # In the order that the pipeline writes.
    return pa.table(samples), events.sort_by([(name, "ascending") for name in events.column_names])


def random_folder(options: Options, lengths: Sequence[int], variables: int, boolean: bool = False) -> Path:
    def write(folder: Path) -> None:
        for name, table in zip(
            ("samples", "events"), random_tables(lengths, variables, boolean), strict=True
        ):
            write_table(folder / f"{name}.parquet", table)
        write_document(folder / "cohort.json", {})

    return options.cached(f"cohort-{len(lengths)}-{sum(lengths)}-{variables}-{boolean}", write)


def physionet2012(options: Options) -> Path:
    """The pipeline builds this cohort once. A machine without the pipeline needs a copy in --scratch."""

    def write(folder: Path) -> None:
        try:
            from benchmarks.inputs import challenge
            from benchmarks.pipeline import new_study, pave
        except ImportError as error:
            raise Unmeasured(f"copy the cohort folder {MORTALITY} into --scratch") from error
        study = new_study(options, "mortality", "physionet2012", challenge(options, 2012))
        pave("run", study, "--until", "streams")
        shutil.copytree(study / "cohorts" / MORTALITY, folder, dirs_exist_ok=True)

    return options.cached(MORTALITY, write)
