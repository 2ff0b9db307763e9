"""New studies, each with a commented pave.toml."""

import os
from pathlib import Path

from pipelines.errors import PaveError, toml
from pipelines.progress import console
from pipelines.sources import source_class
from pipelines.study import MONITORING_MODELS, RISK_MODELS, SETTINGS_FILE, Study, protect

TEMPLATE = """\
# Only [source] is required; commented lines show the defaults. See docs/settings.md.
format = 1

# What a plain `pave run` keeps fresh. mortality-10h means a 10 h hold-off with 48 h observed;
# hospital_mortality-at48h means everyone who is still at risk 48 h after ICU entry.
cohorts = {cohorts}
models = {models}
# seed = 0

[source]
kind = {kind}
path = {path}  # absolute, or relative to this folder
# Only where a file is ambiguous, and with no default:
# date_order = "day_first"  # or "month_first"
# decimal_mark = ","
# time_zone = "Europe/Berlin"
{source}
[inputs]
{inputs}# leave_out = ["comfort_care_order"]  # variables that no model sees

[matching]
{matching}# controls = 3
# min_controls = 3    # a case with fewer is left out, and counted
# age_caliper = 0     # years
# also_on = ["site"]  # any columns of the stays table

[training]
{training}# folds = 10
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
    suggestion = source.suggest()
    # A path inside the study moves with it; one outside must survive the move.
    written = data.relative_to(folder) if data.is_relative_to(folder) else data
    values = {
        "cohorts": suggestion.cohorts,
        "models": MONITORING_MODELS if source.window_tasks() else RISK_MODELS,
        "kind": kind,
        "path": str(written),
    }
    protect(folder)
    parts = {name: toml(value) for name, value in values.items()} | {"source": suggestion.settings}
    for table in ("inputs", "matching", "training"):
        chosen = suggestion.chosen.get(table, {})
        parts[table] = "".join(f"{name} = {toml(value)}\n" for name, value in chosen.items())
    path.write_text(TEMPLATE.format(**parts), encoding="utf-8")
    for note in suggestion.notes:
        console.print(note)
    if suggestion.problem:
        console.print(f"To settle in {path} before the first run: {suggestion.problem}")
    return Study.open(folder)
