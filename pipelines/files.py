"""Reading a study's own tables, whatever characters its path holds."""

from pathlib import Path

import polars as pl


def read_table(path: Path) -> pl.DataFrame:
    # Polars takes brackets in a path for a pattern unless told not to.
    return pl.read_csv(path, glob=False) if path.suffix == ".csv" else pl.read_parquet(path, glob=False)
