"""Find a table's file, whatever its letter case and compression."""

from pathlib import Path

from pipelines.errors import PaveError


def find_table(folder: Path, name: str, endings: tuple[str, ...] = (".csv",)) -> Path:
    try:
        found = sorted(
            path
            for path in folder.iterdir()
            if path.name.lower().removesuffix(".gz") in [name.lower() + ending for ending in endings]
        )
    except OSError as error:
        raise PaveError(f"Cannot read the data folder {folder}: {error.strerror}.") from error
    if not found:
        expected = " or ".join(name + ending for ending in (*endings, ".csv.gz"))
        raise PaveError(f"{folder} has no table {name}: expected {expected}.")
    # `gunzip -k` leaves both forms. The plain one is faster to read, and the one that a user would edit.
    plain = [path for path in found if path.suffix.lower() != ".gz"]
    chosen = plain or found
    if len(chosen) > 1:
        raise PaveError(
            f"{folder} has table {name} twice: {chosen[0].name} and {chosen[1].name}. Remove one."
        )
    return chosen[0]
