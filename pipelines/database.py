"""DuckDB connections that stay offline and spill only inside the study."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb

from pipelines.errors import PaveError

MEMORY_LIMIT = "2GB"


@contextmanager
def connect(path: Path, *, read_only: bool = True) -> Iterator[duckdb.DuckDBPyConnection]:
    """Open the database at `path` as the default catalog; temporary tables work even when it is read-only."""
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".spill-") as spill:
        config: dict[str, str | bool | int | float | list[str]] = {
            "temp_directory": spill,
            "memory_limit": MEMORY_LIMIT,
            "autoinstall_known_extensions": False,
        }
        with duckdb.connect(config=config) as connection:
            connection.execute("SET enable_progress_bar = false")
            # ATTACH, unlike connect(path), sees a file that was replaced since this process last opened it.
            literal = str(path).replace("'", "''")
            try:
                connection.execute(f"ATTACH '{literal}' AS warehouse {'(READ_ONLY)' if read_only else ''}")
            except duckdb.IOException as error:
                if "lock" not in str(error):
                    raise
                raise PaveError(
                    f"{path} is open for writing in another program, such as a notebook. "
                    "Close it there, or open it with read_only=True."
                ) from error
            connection.execute("USE warehouse")
            yield connection
