"""What a study holds, in a form that can be compared."""

import gzip

from pipelines.demo import DATA_FOLDER
from pipelines.files import read_table
from pipelines.planning.planner import Planner
from pipelines.study import Study
from tests.studies import TINY


def states(folder):
    own, extras = Planner(Study.open(folder)).overview()
    return {str(step): state for step, state in (own | extras).items()}


def not_fresh(folder):
    return {step for step, state in states(folder).items() if state.kind != "fresh"}


def assert_same_tables(folder, reference):
    tables = [path.relative_to(reference) for path in reference.glob("[!.]*/**/*.parquet")]
    assert any(name.name == "predictions.parquet" for name in tables)
    for name in tables:
        assert read_table(folder / name).equals(read_table(reference / name)), name


def recompress(folder, table="PATIENTS"):
    """Other bytes for the same rows: everything is stale, and must come out as before."""
    path = folder / "data" / f"{table}.csv.gz"
    path.write_bytes(gzip.compress(gzip.decompress(path.read_bytes()), mtime=1))


def add_settings(folder, text):
    with (folder / "pave.toml").open("a") as file:
        file.write(f"\n{text}\n")


def assert_only_touches(changed, cohort):
    """But for the tables that compare its task's windows, and the report."""
    allowed = (f"cohorts/{cohort}/", f"hold_offs/{cohort.partition('-')[0]}", "report.html")
    assert [name for name in changed if not name.startswith(allowed)] == []


def small_demo(folder):
    """The arguments for a `pave demo` that is quick, since it keeps the settings that it finds."""
    folder.mkdir()
    (folder / "pave.toml").write_text(TINY.replace('"data"', f'"{DATA_FOLDER}"'))
    return ["demo", folder, "--patients", "250"]
