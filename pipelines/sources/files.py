"""Find a table's files, however a download, an unzip tool or an export has left them. Light to import."""

import glob
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import islice, starmap
from pathlib import Path

from pipelines.errors import PaveError, first_few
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
SETTINGS_FILE = "pave.toml"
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
        is_output = SETTINGS_FILE in entries and name in STUDY_OUTPUTS
        is_ours = any(os.path.exists(root / name / mark) for mark in (SETTINGS_FILE, "pave/export.json"))
        if not is_output and not is_ours and os.access(root / name, os.R_OK):
            yield from walk(root / name, depth - 1)


def files_under(root: Path, endings: Collection[str]) -> list[Path]:
    paths = (folder / name for folder, names in walk(root) for name in names)
    return [path for path in paths if ending(path) in endings]


def wrappers(folder: Path) -> Iterator[Path]:
    """The folder, and those inside it for as long as each holds just one more, as unpacking leaves them."""
    yield folder
    with suppress(OSError, ValueError):
        for _ in range(MAX_DEPTH):
            with os.scandir(folder) as entries:
                inner = [Path(e) for e in islice(entries, 50) if e.is_dir() and not _is_litter(e.name)]
            [folder] = [each for each in inner if not (each / SETTINGS_FILE).exists()]
            yield folder


def refuse_archive(path: Path) -> None:
    if ending(path) in ARCHIVE_ENDINGS and path.is_file():
        raise PaveError(f"{path} is an archive. Unpack it, and name what it held.")


def not_found(root: Path, what: str) -> PaveError:
    archives = [path.relative_to(root) for path in files_under(root, ARCHIVE_ENDINGS)]
    hint = f" Unpack the archive {first_few(archives, 3)} first." if archives else ""
    return PaveError(f"{root} has no {what}.{hint}")


def mention_unread(root: Path, read: Iterable[Path] = ()) -> None:
    mention(root, set(files_under(root, (*TABLE_ENDINGS, *ARCHIVE_ENDINGS))) - set(read))


def mention(root: Path, unread: Collection[Path]) -> None:
    if unread:
        console.print(f"Not read in {root}: {first_few((path.relative_to(root) for path in unread), 30)}.")


def find_table(
    root: Path, name: str, home: str = "", copies_allowed: bool = False, ignored: Collection[Path] = ()
) -> list[Path]:
    """The table's file, its numbered parts, or the files of a folder with its name.

    It may lie anywhere under `root`, but `home` and then `root` itself come first.
    """

    def parts_in(folder: Path, names: list[str]) -> list[Path]:
        return one_of_each(without(ignored, _parts_in(folder, names, name)), copies_allowed)

    for folder in (folder for folder in (root / home, root) if folder == root or folder.is_dir()):
        if parts := parts_in(*next(walk(folder, 0))):
            return parts
    first, *others = list(filter(None, starmap(parts_in, walk(root)))) or [[]]
    if not first:
        raise not_found(root, f"table {name}: expected {name}.csv, {name}.csv.gz or {name}.parquet")
    # A folder with the table's name is found as a whole, and again by what it holds.
    for other in (other for other in others if not set(other) <= set(first)):
        raise PaveError(f"{root} has table {name} twice: {first[0]} and {other[0]}. Name the folder of one.")
    return first


def _parts_in(folder: Path, names: list[str], table: str) -> list[Path]:
    wanted = re.compile(rf"{re.escape(table.lower())}([-_. ]?(part[-_. ]?)?\d{{1,3}})?")
    paths = (folder / name for name in names)
    parts = [path for path in paths if wanted.fullmatch(stem(path)) and ending(path) in TABLE_ENDINGS]
    outputs = STUDY_OUTPUTS if SETTINGS_FILE in names else ()
    for inner in () if parts else sorted(folder.iterdir()):
        if stem(inner) == table.lower() and inner.is_dir() and inner.name not in outputs:
            parts += files_under(inner, TABLE_ENDINGS)
    return parts


def matches(root: Path, name: Path) -> list[Path]:
    """The file or folder of this name, or else those that fit it as a pattern."""
    if (path := root / name.expanduser()).exists():
        return [path]
    return [
        root / found for found in sorted(glob.glob(str(name.expanduser()), root_dir=root, recursive=True))
    ]


def without(ignored: Collection[Path], paths: Iterable[Path]) -> list[Path]:
    """Those that are not among the `ignored`, nor inside one."""
    real = {path.resolve() for path in ignored}

    def is_ignored(path: Path) -> bool:
        return not real.isdisjoint([path, *path.parents])

    return [path for path in paths if not real or not is_ignored(path.resolve())]


def named_files(root: Path, name: Path, ignored: Collection[Path]) -> list[Path]:
    """What a setting's file, folder or pattern stands for."""
    if (path := root / name.expanduser()).is_file():
        refuse_archive(path)
        return [path]
    outputs = set(STUDY_OUTPUTS) - set(name.parts)

    def is_wanted(path: Path) -> bool:
        is_output = any(
            up.name in outputs and (up.parent / SETTINGS_FILE).exists() for up in (path, *path.parents)
        )
        return not is_output and not _is_litter(path.name)

    found = filter(is_wanted, matches(root, name))
    paths = (
        path for each in found for path in (files_under(each, TABLE_ENDINGS) if each.is_dir() else [each])
    )
    return one_of_each(without(ignored, dict.fromkeys(paths)))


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
