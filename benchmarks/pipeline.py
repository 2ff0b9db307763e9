"""From source files to cohorts, timed as whole `pave` commands: imports, digests, checks and Dagster count."""

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import duckdb

from benchmarks.inputs import FULL_SIZE_PATIENTS, challenge, replicated_demo, synthetic_mimic3
from benchmarks.measure import Options, Row, Usage, median, median_of, run_command, run_function
from pipelines.scaffold import init_study


def pave(*arguments: str | Path) -> Usage:
    return run_command(sys.executable, "-c", "from pipelines.cli import main; main()", *arguments)


def new_study(options: Options, name: str, kind: str, data: Path) -> Path:
    return init_study(options.emptied(f"studies/{name}"), kind, data).folder


def described(study: Path) -> str:
    with duckdb.connect(study / "warehouse.duckdb", read_only=True) as connection:
        [(stays,)] = connection.sql("SELECT count(*) FROM stays").fetchall()
        [(rows,)] = connection.sql("SELECT rows FROM source_tables WHERE name = 'CHARTEVENTS'").fetchall()
    return f"{rows / 1e6:.3g} million chart rows, {stays:,} stays"


def warehouse_rows(options: Options) -> Iterator[Row]:
    for copies, repeats in [(1, 1)] if options.quick else [(25, 5), (100, 3)]:
        data, runs = replicated_demo(options, 3, copies), []
        for _ in range(repeats):
            study = new_study(options, "demo", "mimic3", data)
            database = options.emptied("studies/whole-tables") / "mimic.duckdb"
            copying = (sys.executable, "-m", "benchmarks.whole_tables", data, database)
            runs.append((pave("run", study, "--until", "warehouse"), run_command(*copying)))
        ours, theirs = map(median, zip(*runs, strict=True))
        path = f"Gzipped MIMIC-III to warehouse ({described(study)})"
        yield Row(path, ours, "Copy whole tables into DuckDB, then pivot", theirs, "3")


def full_size_rows(options: Options) -> Iterator[Row]:
    cohorts = ("--cohort", "sepsis2-6h") if options.quick else ()

    def extract(patients: int) -> tuple[Path, Usage]:
        study = new_study(options, f"synthetic-{patients}", "mimic3", synthetic_mimic3(options, patients))
        return study, pave("run", study, "--until", "streams", *cohorts)

    patients = 100 if options.quick else FULL_SIZE_PATIENTS
    _, tenth = extract(patients // 10)
    study, whole = extract(patients)
    built = len(list((study / "cohorts").iterdir()))
    path = f"Synthetic MIMIC-III to {built} cohorts ({described(study)})"
    yield Row(path, whole, "A tenth of the patients, its time x 10", tenth.scaled(10), "1; under 4 GB")
    hold_offs = [12] if options.quick else [11, 12, 13]
    window = median(
        [pave("run", study, "--until", "streams", "--cohort", f"sepsis2-{h}h") for h in hold_offs]
    )
    yield Row("A new window on that study", window, "The first extraction", whole, "20")


def start_up_rows(options: Options) -> Iterator[Row]:
    study = new_study(options, "start-up", "mimic3", synthetic_mimic3(options, 10 if options.quick else 300))
    run = ("run", study, "--until", "warehouse" if options.quick else "streams")
    pave(*run)
    repeats = 1 if options.quick else 5
    theirs = median_of(repeats, partial(run_command, sys.executable, "-c", "import dagster"))
    for path, arguments, target in (
        ("A run with nothing to do", run, "0.33"),
        ("`pave status`", ("status", study), "0.33"),
        ("`pave --help`", ("--help",), "2"),
    ):
        yield Row(path, median_of(repeats, partial(pave, *arguments)), "Importing dagster", theirs, target)


def physionet_rows(options: Options) -> Iterator[Row]:
    from benchmarks.record_reading import read_joined, read_with_pandas

    data = challenge(options, 2019)
    ours, theirs = run_function(read_joined, data), run_function(read_with_pandas, data)
    assert ours.result == theirs.result
    files, rows = ours.result
    yield Row(
        f"Reading PhysioNet 2019 ({files:,} files, {rows:,} rows)", ours, "pandas, file by file", theirs, "5"
    )
