"""The PhysioNet challenges, unpacked once into the ignored .cache/ and shared by every test process."""

import re
import shutil
import tarfile
from pathlib import Path

from filelock import FileLock

CACHE = Path(__file__).parent.parent / ".cache" / "open_sets"


def physionet2012(open_data, records=None):
    """The published layout, with the first `records` of each set, or all of them. Only to be read."""
    return _unpacked(open_data / "physionet2012.tar.xz", records)


def physionet2019(open_data, records=None):
    """The published layout, with the first `records` of each hospital, or all of them. Only to be read."""
    return _unpacked(open_data / "physionet2019.tar.xz", records)


def _unpacked(archive, records):
    folder = CACHE / f"{archive.name.split('.')[0]}-{archive.stat().st_size}-{records or 'all'}"
    CACHE.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if not folder.exists():
            partial = folder.with_suffix(".partial")
            shutil.rmtree(partial, ignore_errors=True)
            _extract(archive, partial, records)
            partial.rename(folder)
    return folder


def _extract(archive, folder, records):
    taken = {}
    with tarfile.open(archive, "r|xz") as members:
        for member in members:
            path = folder / member.name
            if not member.isfile() or not path.resolve().is_relative_to(folder.resolve()):
                continue
            if re.fullmatch(r"p?\d+", path.stem):
                taken[path.parent] = taken.get(path.parent, 0) + 1
                if records and taken[path.parent] > records:
                    continue
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(members.extractfile(member).read())
