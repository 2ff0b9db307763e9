"""The benchmarks' input files. Each set is written once, and kept in the scratch folder."""

import tarfile
from pathlib import Path

import polars as pl
from isal.igzip import IGzipFile

from benchmarks.measure import Options, Unmeasured
from pipelines.database import connect
from pipelines.sources import source_class
from pipelines.synthetic.mimic3 import write_mimic3

# These give MIMIC-III's 60,000 stays and 330 million chart rows.
FULL_SIZE_PATIENTS = 46_900
IRRELEVANT_SHARE = 0.884
FEW_RECORDS = 300
ID_STEPS = {3: 1_000_000, 4: 100_000_000}


def open_set(options: Options, name: str) -> Path:
    if not (path := options.data / name).exists():
        raise Unmeasured(f"{name} is not in the --data folder")
    return path


def synthetic_mimic3(options: Options, patients: int) -> Path:
    return options.cached(
        f"synthetic-{patients}",
        lambda folder: write_mimic3(folder, patients, irrelevant_share=IRRELEVANT_SHARE),
    )


def replicated_demo(options: Options, release: int, copies: int) -> Path:
    """A MIMIC demo several times over, each time under new ids."""
    kind = f"mimic{release}"
    demo = open_set(options, f"{kind}-demo")

    def write(folder: Path) -> None:
        for path in source_class(kind)(kind=kind, path=demo).files():
            rows = pl.read_csv(path, infer_schema=False, glob=False)
            ids = pl.col("^(row|subject|hadm|icustay|stay)_id$").cast(pl.Int64)
            target = folder / path.relative_to(demo)
            target.parent.mkdir(exist_ok=True)
            with IGzipFile(target, "wb", 3) as file:
                for copy in range(copies):
                    text = rows.with_columns(ids + copy * ID_STEPS[release]).write_csv(
                        include_header=copy == 0
                    )
                    file.write(text.encode())

    return options.cached(f"{kind}-demo-{copies}", write)


def challenge(options: Options, year: int, small: bool = False) -> Path:
    """A PhysioNet challenge's archive, unpacked: all of it, or its first records."""
    archive, small = open_set(options, f"physionet{year}.tar.xz"), small or options.quick

    def write(folder: Path) -> None:
        with tarfile.open(archive) as opened:
            members = [
                member
                for place, member in enumerate(opened)
                if not small or place < FEW_RECORDS or "Outcomes" in member.name
            ]
            opened.extractall(folder, members, filter="data")

    return options.cached(f"physionet{year}{'-small' * small}", write)


def hospital_tables(options: Options, name: str, warehouse: Path) -> Path:
    """A warehouse's stays and events as a hospital's own CSV export."""

    def write(folder: Path) -> None:
        with connect(warehouse) as connection:
            stays = "SELECT stay_id, subject_id, intime, outtime, age, gender, death_time FROM stays"
            connection.sql(stays).write_csv(str(folder / "stays.csv"))
            connection.sql("FROM events").write_csv(str(folder / "events.csv"))

    return options.cached(f"tables-{name}", write)
