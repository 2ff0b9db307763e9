"""DuckDB connections that stay offline and spill only inside the study."""

import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import duckdb

from pipelines.errors import PaveError
from pipelines.planning.locks import exclusively, is_held

MEMORY_LIMIT = "2GB"


@contextmanager
def connect(path: Path, *, read_only: bool = True) -> Iterator[duckdb.DuckDBPyConnection]:
    """Open the database at `path` as the default catalog; temporary tables work even when it is read-only."""
    with _spill_folder(path.parent) as spill:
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
                if "Could not set lock" not in str(error):
                    raise
                raise PaveError(
                    f"{path} is open for writing in another program, such as a notebook. "
                    "Close it there, or open it with read_only=True."
                ) from error
            connection.execute("USE warehouse")
            yield connection


def refuse_if_open_for_writing(path: Path) -> None:
    # A file that is missing or corrupt has no writer, and is about to be replaced.
    with suppress(duckdb.Error), connect(path):
        pass


@contextmanager
def _spill_folder(parent: Path) -> Iterator[str]:
    """A temporary folder, which is locked while in use so that those of killed runs can be told and removed."""
    for other in parent.glob(".spill-*"):
        with suppress(OSError):
            if time.time() - other.stat().st_mtime > 60 and not is_held(other / "lock"):
                shutil.rmtree(other)
    with (
        tempfile.TemporaryDirectory(dir=parent, prefix=".spill-") as spill,
        exclusively(Path(spill, "lock"), "a temporary folder"),
    ):
        yield spill
