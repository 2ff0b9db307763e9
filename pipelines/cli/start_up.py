"""What the `pave` command, unlike a user's own program, is free to switch off."""

import atexit
import gc
import sys
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any

# No dependencies of ours, but pandera, Arrow and DuckDB import them wherever they are installed.
UNUSED = ("pandas", "hypothesis")


class _WithoutUnused(PathFinder):
    @classmethod
    def find_spec(cls, fullname: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        return None if fullname in UNUSED else super().find_spec(fullname, path, target)


def shorten_start_up() -> None:
    sys.meta_path[:] = [_WithoutUnused if finder is PathFinder else finder for finder in sys.meta_path]
    # Looking for garbage among the libraries' objects, on import and at exit, is half of start-up otherwise.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
