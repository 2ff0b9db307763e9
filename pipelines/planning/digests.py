"""Digests of the code and the source files behind a step."""

import hashlib
import json
import math
import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from xxhash import xxh3_64

from pipelines.planning.stamps import write_json
from pipelines.resources import PACKAGE, SQL_FOLDER

_IMPORT = re.compile(
    r"^ *(?:from ((?:pipelines|pave_model)[\w.]*) import (\([^)]*\)|.*)|import ((?:pipelines|pave_model)[\w.]*))",
    re.MULTILINE,
)
_DATA_FILE = re.compile(r"""["']([\w/.]+\.(?:sql|csv|jinja|css))["']""")

# These reach an output only through the settings of a recipe, or not at all.
_PLUMBING = re.compile(
    r"pipelines\.(study|errors|progress|section|resources|schemas|checks|planning\..*|sources|labels\.rules)"
    r"|pave_model\.(registry|errors)|.*\.settings"
)
_NAMED_FILES = 50


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def file_digest(path: str | Path) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, xxh3_64).hexdigest()


def code_digests(modules: Iterable[str], sql: Iterable[str]) -> dict[str, str]:
    """Digest these modules, all that they import, and the SQL and templates that they name."""
    files = {f"sql/{name}": SQL_FOLDER / name for name in sql}
    waiting = list(modules)
    while waiting:
        module = waiting.pop()
        stem = module.replace(".", "/")
        name = f"{stem}/__init__.py" if (PACKAGE.parent / stem).is_dir() else f"{stem}.py"
        path = PACKAGE.parent / name
        if name in files or _PLUMBING.fullmatch(module) or not path.is_file():
            continue
        files[name] = path
        text = path.read_text(encoding="utf-8")
        for package, members, plain in _IMPORT.findall(text):
            waiting += (
                [plain] if plain else [package, *(f"{package}.{m}" for m in re.findall(r"\w+", members))]
            )
        for named in _DATA_FILE.findall(text):
            if (SQL_FOLDER / named).is_file():
                files[f"sql/{named}"] = SQL_FOLDER / named
            if named.endswith(".jinja"):
                templates = filter(Path.is_file, path.parent.glob("templates/**/*"))
                files |= {each.relative_to(PACKAGE.parent).as_posix(): each for each in templates}
    return {name: file_digest(path) for name, path in sorted(files.items())}


def source_digests(paths: Sequence[Path], cache: Path, read_limit: float = math.inf) -> dict[str, str]:
    """Digest the contents, so that a copied or touched file rebuilds nothing. Unchanged files are not reread.

    Past `read_limit` bytes, a touched file counts as changed.
    """
    if not paths:
        return {}
    known = {}
    with suppress(OSError, ValueError):
        known = json.loads(cache.read_bytes())
    current = {}
    for path in map(str, paths):
        stat = os.stat(path)
        signature = f"xxh3 {stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}"
        entry = known.get(path)
        if not entry or entry[0] != signature:
            read_limit -= stat.st_size
            entry = [signature, file_digest(path)] if read_limit >= 0 else ["", "not read"]
        current[path] = entry
    if current != known:
        with suppress(OSError):  # Without the cache, the next command only takes longer.
            write_json(cache, current)
    named = sorted((os.path.basename(path), entry[1]) for path, entry in current.items())
    if len(named) > _NAMED_FILES or len(dict(named)) < len(named):
        return {"the source files": digest(named)}
    return dict(named)
