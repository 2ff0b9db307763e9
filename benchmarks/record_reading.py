"""Two ways to read PhysioNet 2019's files into one table. Each returns the numbers of files and of rows."""

from pathlib import Path

import pandas as pd

from pipelines.sources.physionet2019 import Physionet2019
from pipelines.sources.physionet_reader import columns_2019
from pipelines.sources.small_tables import read_small_tables


def read_joined(data: Path) -> tuple[int, int]:
    paths = Physionet2019(kind="physionet2019", path=data).files()
    return len(paths), read_small_tables(paths, columns_2019(with_outcomes=True), "|").num_rows


def read_with_pandas(data: Path) -> tuple[int, int]:
    records = {path.stem: pd.read_csv(path, sep="|") for path in sorted(data.glob("*/*.psv"))}
    return len(records), len(pd.concat(records))
