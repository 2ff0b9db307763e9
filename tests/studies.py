"""Small studies, and the command line run in this process."""

import sys
from contextlib import redirect_stderr, redirect_stdout
from io import StringIO
from types import SimpleNamespace
from unittest.mock import patch

from pipelines.cli import main

TINY = """\
cohorts = ["mortality-4h", "sepsis2-6h"]
models = ["pave"]

[source]
kind = "mimic3"
path = "data"

[matching]
age_caliper = 10

[training]
folds = 3
epochs = 2
width = 16

[evaluation]
bootstrap = 50
replay_stays = 10
shapley_samples = 4
"""


def pave(*arguments):
    out, err, code = StringIO(), StringIO(), 0
    with (
        patch.object(sys, "argv", ["pave", *map(str, arguments)]),
        patch.object(sys, "meta_path", list(sys.meta_path)),
        redirect_stdout(out),
        redirect_stderr(err),
    ):
        try:
            main()
        except SystemExit as stop:
            code = stop.code
    if isinstance(code, str):
        err.write(code)
        code = 1
    return SimpleNamespace(code=code, out=out.getvalue(), err=err.getvalue())


def edit_settings(study, old, new):
    path = study / "pave.toml"
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def outputs(study):
    """Each output's identity on disk, which changes when it is published again."""
    return {
        name: (path.stat().st_ino, path.stat().st_mtime_ns)
        for path in study.rglob("*")
        if path.is_file()
        and not (name := path.relative_to(study).as_posix()).startswith((".", "data/", "pave.toml"))
    }
