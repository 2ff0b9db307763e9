"""New studies, each with a commented pave.toml."""

import json
import os
from pathlib import Path

from pipelines.errors import PaveError
from pipelines.settings import DEFAULT_MODELS
from pipelines.sources import source_class
from pipelines.study import SETTINGS_FILE, Study, protect

TEMPLATE = """\
# Only [source] is required; commented lines show the defaults. See docs/settings.md.
format = 1

# What a plain `pave run` keeps fresh. mortality-10h means a 10 h hold-off with 48 h observed.
cohorts = {cohorts}
models = {models}
# seed = 0

[source]
kind = {kind}
path = {path}  # absolute, or relative to this folder

[matching]
# controls = 3
# min_controls = 3    # a case with fewer is left out, and counted
# age_caliper = 0     # years
# also_on = ["site"]  # any columns of the stays table

[training]
# folds = 10
# epochs = 50
# device = "auto"     # CUDA when there is one, else the CPU
"""


def init_study(folder: str | os.PathLike[str], kind: str, data: str | os.PathLike[str]) -> Study:
    """Write the pave.toml of a new study that reads `data`, a source of this `kind`."""
    folder, data = Path(folder).resolve(), Path(data).expanduser().resolve()
    path = folder / SETTINGS_FILE
    if path.exists():
        raise PaveError(f"{path} exists already. Edit it, or choose another folder.")
    source = source_class(kind)(kind=kind, path=data)
    source.files()
    # A path inside the study moves with it; one outside must survive the move.
    written = data.relative_to(folder) if data.is_relative_to(folder) else data
    values = {
        "cohorts": source.default_cohorts(),
        "models": DEFAULT_MODELS,
        "kind": kind,
        "path": str(written),
    }
    protect(folder)
    toml_values = {name: json.dumps(value, ensure_ascii=False) for name, value in values.items()}
    path.write_text(TEMPLATE.format(**toml_values), encoding="utf-8")
    return Study.open(folder)
