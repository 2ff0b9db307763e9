"""Reading and writing a study's own tables, whatever characters its path holds."""

from collections.abc import Mapping
from pathlib import Path

import polars as pl

from pave_model.files import published
from pipelines.planning.step import Built


def read_table(path: Path) -> pl.DataFrame:
    # Polars takes brackets in a path for a pattern unless told not to.
    return pl.read_csv(path, glob=False) if path.suffix == ".csv" else pl.read_parquet(path, glob=False)


def write_tables(folder: Path, tables: Mapping[str, pl.DataFrame]) -> Built:
    """Write each table as NAME.parquet, and describe the first."""
    folder.mkdir(exist_ok=True)
    for name, table in tables.items():
        table.write_parquet(folder / f"{name}.parquet")
    first = next(iter(tables.values()))
    return Built({"rows": first.height}, {name: str(kind) for name, kind in first.schema.items()})


def write_private(path: Path, contents: bytes) -> None:
    """A file of patient data that may lie outside the study."""
    with published(path) as partial:
        partial.touch(0o600)
        partial.write_bytes(contents)


def csv_text(table: pl.DataFrame) -> str:
    """CSV in which text that a spreadsheet would run as a formula has an apostrophe before it."""
    return table.with_columns(pl.col(pl.String).str.replace(r"^([=+\-@\t\r])", "'$1")).write_csv()
