"""The benchmarks' input files. Each set is written once, and kept in the scratch folder."""

import shutil
import tarfile
from itertools import islice
from pathlib import Path

import polars as pl
from isal.igzip import IGzipFile

from benchmarks.measure import Options, Unmeasured
from pipelines.sources.mimic3 import Mimic3
from pipelines.synthetic.mimic3 import write_mimic3

# These give MIMIC-III's 60,000 stays and 330 million chart rows.
FULL_SIZE_PATIENTS = 46_900
IRRELEVANT_SHARE = 0.884
QUICK_RECORDS = 50


def open_set(options: Options, name: str) -> Path:
    if not (path := options.data / name).exists():
        raise Unmeasured(f"{name} is not in the --data folder")
    return path


def synthetic_mimic3(options: Options, patients: int) -> Path:
    return options.cached(
        f"synthetic-{patients}",
        lambda folder: write_mimic3(folder, patients, irrelevant_share=IRRELEVANT_SHARE),
    )


def replicated_demo(options: Options, copies: int) -> Path:
    """MIMIC-III's demo several times over, each time under new ids."""
    demo = open_set(options, "mimic3-demo")

    def write(folder: Path) -> None:
        for table in Mimic3.tables:
            rows = pl.read_csv(demo / f"{table}.csv.gz", infer_schema=False)
            ids = pl.col("^(row|subject|hadm|icustay)_id$").cast(pl.Int64)
            with IGzipFile(folder / f"{table}.csv.gz", "wb", 3) as file:
                for copy in range(copies):
                    text = rows.with_columns(ids + copy * 1_000_000).write_csv(include_header=copy == 0)
                    file.write(text.encode())

    return options.cached(f"demo-{copies}", write)


def challenge(options: Options, year: int) -> Path:
    """A PhysioNet challenge's archive, unpacked."""
    archive = open_set(options, f"physionet{year}.tar.xz")

    def write(folder: Path) -> None:
        with tarfile.open(archive) as opened:
            members = islice(opened, QUICK_RECORDS) if options.quick else None
            opened.extractall(folder, members, filter="data")

    return options.cached(f"physionet{year}{'-quick' * options.quick}", write)
