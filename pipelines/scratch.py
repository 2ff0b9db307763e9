"""Passing folders of patient data. One that a killed command left is removed by the next that looks."""

import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pipelines.planning.locks import exclusively, is_held

PATTERNS = (".spill-*", ".scoring-*", ".*.pave-export-*")
SECONDS_TO_LOCK = 60


@contextmanager
def scratch_folder(parent: Path, prefix: str) -> Iterator[Path]:
    """Locked while in use, so that it can be told from an abandoned one. `prefix` must fit one of PATTERNS."""
    remove_abandoned(parent)
    with tempfile.TemporaryDirectory(dir=parent, prefix=prefix) as name:
        folder = Path(name)
        with exclusively(folder / "lock", "a temporary folder"):
            (folder / ".gitignore").write_text("*\n")
            yield folder


def remove_abandoned(parent: Path) -> None:
    for folder in (folder for pattern in PATTERNS for folder in parent.glob(pattern)):
        with suppress(OSError):
            was_locked = (
                folder / ".gitignore"
            ).exists() or time.time() - folder.stat().st_mtime > SECONDS_TO_LOCK
            if was_locked and not is_held(folder / "lock"):
                shutil.rmtree(folder)
