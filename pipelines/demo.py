"""A small study on synthetic MIMIC-III files."""

import shutil
from pathlib import Path

from pipelines.errors import PaveError
from pipelines.progress import console
from pipelines.study import SETTINGS_FILE, Study, protect

DATA_FOLDER = "synthetic-mimic3"
PATIENTS = 2000

SETTINGS = f"""\
# A demonstration on synthetic patients, with training settings far smaller than the paper's.
format = 1
cohorts = ["mortality-4h", "mortality-10h", "sepsis2-6h"]
models = ["pave", "pave_plus", "lightgbm"]

[source]
kind = "mimic3"
path = "{DATA_FOLDER}"

[training]
folds = 5

[model.pave]
epochs = 20
width = 64
learning_rate = 0.003

[evaluation]
replay_stays = 100
shapley_samples = 50
"""


def prepare_demo(folder: Path, patients: int | None = None) -> Study:
    """Write the files and settings of the demo, keeping those of an earlier one."""
    data, settings = folder / DATA_FOLDER, folder / SETTINGS_FILE
    if settings.exists() and Study.open(folder).source.path != data.resolve():
        raise PaveError(f"{folder} holds another study. Name a new folder for the demo.")
    if data.exists() and patients is not None:
        raise PaveError(f"{data} exists already. Name a new folder for a demo of another size.")
    protect(folder)
    if not data.exists():
        from pipelines.synthetic.mimic3 import write_mimic3

        count = patients or PATIENTS
        console.print(f"Writing {count:,} synthetic patients to {data}")
        staged = folder / f".{DATA_FOLDER}"
        shutil.rmtree(staged, ignore_errors=True)
        write_mimic3(staged, count)
        staged.rename(data)
    if not settings.exists():
        settings.write_text(SETTINGS, encoding="utf-8")
    return Study.open(folder)
