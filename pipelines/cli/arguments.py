"""Arguments that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

StudyFolder = Annotated[Path, typer.Argument(metavar="STUDY", help="The study's folder.")]
Cohort = Annotated[str, typer.Option(metavar="KEY", help="The cohort, such as mortality-10h.")]
Model = Annotated[str, typer.Option(metavar="NAME", help="The model, such as pave.")]
