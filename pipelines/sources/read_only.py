"""Keeping every command from writing over a source's files, by whatever path they are reached. Light to import."""

import os
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from pipelines.errors import PaveError


class SourceFiles:
    def __init__(self, paths: Iterable[Path]) -> None:
        real_folder = cache(os.path.realpath)
        self.names: set[str] = set()
        for path in paths:
            folder, name = os.path.split(path)
            self.names.add(os.path.join(real_folder(folder), name))
            if os.path.islink(path):
                self.names.add(os.path.realpath(path))
        self.folders = {
            up
            for folder in set(map(os.path.dirname, self.names))
            for up in (Path(folder), *Path(folder).parents)
        }

    def refuse(self, targets: Iterable[Path]) -> None:
        """Stop if one of these files or folders, which are about to be replaced, is or holds one of them."""
        for target in targets:
            real = target.parent.resolve() / target.name
            if str(real) in self.names or real in self.folders:
                raise PaveError(
                    f"{target} would be written over, but the source is read from there, and source files are only "
                    "read. Move the source's file, or name another output."
                )
