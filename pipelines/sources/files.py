"""Find a table's files, however a download, an unzip tool or an export has left them. Light to import."""

import glob
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from pipelines.errors import PaveError, listed
from pipelines.progress import console

MAX_DEPTH = 7
TABLE_ENDINGS = (".csv", ".tsv", ".parquet", ".xlsx")
ARCHIVE_ENDINGS = (".zip", ".tar", ".tgz", ".7z", ".rar", ".bz2", ".xz", ".zst")
TABLE_LIKE_ENDINGS = (
    *TABLE_ENDINGS,
    *ARCHIVE_ENDINGS,
    ".txt",
    ".psv",
    ".tab",
    ".xls",
    ".xlsm",
    ".ods",
    ".feather",
)
STUDY_MARKER = "pave.toml"
STUDY_OUTPUTS = ("labels", "sets", "cohorts", "hold_offs", "patients")


def ending(path: Path) -> str:
    """In lower case, and looking through gzip."""
    return os.path.splitext(path.name.lower().removesuffix(".gz"))[1]


def stem(path: Path) -> str:
    return os.path.splitext(path.name.lower().removesuffix(".gz"))[0]


def _is_litter(name: str) -> bool:
    return name.startswith((".", "~$")) or name in ("__MACOSX", "_temporary", "_delta_log")


def walk(root: Path, depth: int = MAX_DEPTH) -> Iterator[tuple[Path, list[str]]]:
    """Each folder with the names of its files. Litter, other studies, exports and a study's outputs are left out."""
    refuse_archive(root)
    try:
        with os.scandir(root) as found:
            entries = {entry.name: entry.is_dir() for entry in found if not _is_litter(entry.name)}
    except OSError as error:
        raise PaveError(f"Cannot read the data folder {root}: {error.strerror}.") from error
    yield root, sorted(name for name, is_folder in entries.items() if not is_folder)
    for name in sorted(name for name, is_folder in entries.items() if is_folder and depth):
        is_output = STUDY_MARKER in entries and name in STUDY_OUTPUTS
        is_ours = any(os.path.exists(root / name / mark) for mark in (STUDY_MARKER, "pave/export.json"))
        if not is_output and not is_ours and os.access(root / name, os.R_OK):
            yield from walk(root / name, depth - 1)


def files_under(root: Path, endings: Collection[str], depth: int = MAX_DEPTH) -> list[Path]:
    paths = (folder / name for folder, names in walk(root, depth) for name in names)
    return [path for path in paths if ending(path) in endings]


def wrappers(folder: Path) -> Iterator[Path]:
    """The folder, and those inside it for as long as each holds just one more, as unpacking leaves them."""
    yield folder
    with suppress(OSError, ValueError):
        for _ in range(MAX_DEPTH):
            with os.scandir(folder) as entries:
                inner = [Path(e) for e in islice(entries, 50) if e.is_dir() and not _is_litter(e.name)]
            [folder] = [each for each in inner if not (each / STUDY_MARKER).exists()]
            yield folder


def refuse_archive(path: Path) -> None:
    if ending(path) in ARCHIVE_ENDINGS and path.is_file():
        raise PaveError(f"{path} is an archive. Unpack it, and name what it held.")


def not_found(root: Path, what: str) -> PaveError:
    archives = [path.relative_to(root) for path in files_under(root, ARCHIVE_ENDINGS)]
    hint = f" Unpack the archive {listed(archives, 3)} first." if archives else ""
    return PaveError(f"{root} has no {what}.{hint}")


def mention_unread(
    root: Path, read: Iterable[Path], endings: Collection[str] = (*TABLE_ENDINGS, *ARCHIVE_ENDINGS)
) -> None:
    if unread := set(files_under(root, endings)) - set(read):
        console.print(f"Not read in {root}: {listed((path.relative_to(root) for path in unread), 30)}.")


def find_table(root: Path, name: str, home: str = "", copies_allowed: bool = False) -> list[Path]:
    """The table's file, its numbered parts, or the files of a folder with its name.

    It may lie anywhere under `root`, but `home` and then `root` itself come first.
    """
    usual = [folder for folder in (root / home, root) if folder == root or folder.is_dir()]
    for folder in usual:
        if parts := _parts_in(folder, next(walk(folder, 0))[1], name, copies_allowed):
            return parts
    found = [
        parts for folder, names in walk(root) if (parts := _parts_in(folder, names, name, copies_allowed))
    ]
    # A folder with the table's name is found as a whole, and again by what it holds.
    found = [parts for parts in found if not set(parts) <= set(found[0]) or parts is found[0]]
    if not found:
        raise not_found(root, f"table {name}: expected {name}.csv, {name}.csv.gz or {name}.parquet")
    if len(found) > 1:
        raise PaveError(
            f"{root} has table {name} twice: {found[0][0]} and {found[1][0]}. Name the folder of one."
        )
    return found[0]


def _parts_in(folder: Path, names: list[str], table: str, copies_allowed: bool) -> list[Path]:
    wanted = re.compile(rf"{re.escape(table.lower())}([-_. ]?(part[-_. ]?)?\d{{1,3}})?")
    parts = [
        path
        for name in names
        if wanted.fullmatch(stem(path := folder / name)) and ending(path) in TABLE_ENDINGS
    ]
    is_study = STUDY_MARKER in names
    for inner in () if parts else sorted(folder.iterdir()):
        if stem(inner) == table.lower() and inner.is_dir() and not (is_study and inner.name in STUDY_OUTPUTS):
            parts += files_under(inner, TABLE_ENDINGS)
    return one_of_each(parts, copies_allowed)


def named_files(root: Path, name: Path) -> list[Path]:
    """What a setting's file, folder or pattern stands for."""
    path = root / name.expanduser()
    if path.is_dir():
        return one_of_each(files_under(path, TABLE_ENDINGS))
    if path.is_file():
        refuse_archive(path)
        return [path]
    outputs = set(STUDY_OUTPUTS) - set(name.parts)
    matches = [
        root / found for found in sorted(glob.glob(str(name.expanduser()), root_dir=root, recursive=True))
    ]
    return one_of_each(
        path
        for path in matches
        if path.is_file()
        and not any(map(_is_litter, (path.name, path.parent.name.lstrip("."))))
        and not any(up.name in outputs and (up.parent / STUDY_MARKER).exists() for up in path.parents)
    )


def one_of_each(paths: Iterable[Path], copies_allowed: bool = False) -> list[Path]:
    """Of a file that is there in several forms, the one to read. With `copies_allowed`, text goes before Parquet."""
    forms = defaultdict(list)
    for path in paths:
        forms[path.parent, stem(path) if ending(path) in TABLE_ENDINGS else path.name].append(path)
    chosen = []
    for same in forms.values():
        same = [path for path in same if ending(path) == ".csv" and copies_allowed] or same
        first, *others = sorted(same, key=lambda path: len(path.name))
        for other in others:
            if other.name.lower() != first.name.lower() + ".gz":
                raise PaveError(
                    f"{first.parent} has one table twice: {first.name} and {other.name}. Remove one."
                )
            _refuse_if_sizes_differ(first, other)
        chosen.append(first)
    return chosen


def _refuse_if_sizes_differ(plain: Path, packed: Path) -> None:
    """`gunzip -k` leaves both forms. The last four bytes of gzip give the unpacked size, modulo 2 ** 32."""
    with packed.open("rb") as file:
        file.seek(max(0, packed.stat().st_size - 4))
        if int.from_bytes(file.read(), "little") != plain.stat().st_size % 2**32:
            raise PaveError(
                f"{plain} is not the size of what {packed.name} holds, so one of them is cut off or was edited. "
                "Remove the one that is not to be read."
            )
