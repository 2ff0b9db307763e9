"""DuckDB connections that stay offline and spill only inside the study."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import duckdb

from pipelines.errors import PaveError
from pipelines.resources import sql_text
from pipelines.scratch import scratch_folder

MEMORY_LIMIT = "2GB"


def connect_in_memory(**config: str) -> duckdb.DuckDBPyConnection:
    """Without a `temp_directory`, no patient's row can reach the disk."""
    connection = duckdb.connect(
        config={"temp_directory": "", "autoinstall_known_extensions": False, **config}
    )
    connection.execute("SET enable_progress_bar = false")
    return connection


@contextmanager
def connect(path: Path, *, read_only: bool = True) -> Iterator[duckdb.DuckDBPyConnection]:
    """Open the database at `path` as the default catalog; temporary tables work even when it is read-only."""
    with (
        scratch_folder(path.parent, ".spill-") as spill,
        connect_in_memory(temp_directory=str(spill / "rows"), memory_limit=MEMORY_LIMIT) as connection,
    ):
        # ATTACH, unlike connect(path), sees a file that was replaced since this process last opened it.
        literal = str(path).replace("'", "''")
        try:
            connection.execute(f"ATTACH '{literal}' AS warehouse {'(READ_ONLY)' if read_only else ''}")
        except duckdb.IOException as error:
            if "Could not set lock" not in str(error):
                raise
            raise PaveError(
                f"{path} is open for writing in another program, such as a notebook. "
                "Close it there, or open it with read_only=True."
            ) from error
        connection.execute("USE warehouse")
        yield connection


def run_sql(connection: duckdb.DuckDBPyConnection, *files: str, **variables: object) -> None:
    """Run these files of sql/ in order. They read the variables with getvariable()."""
    for name, value in variables.items():
        connection.execute(f"SET VARIABLE {name} = ?", [value])
    for name in files:
        connection.execute(sql_text(name))


def refuse_if_open_for_writing(path: Path) -> None:
    # A file that is missing or corrupt has no writer, and is about to be replaced.
    with suppress(duckdb.Error), connect(path):
        pass
