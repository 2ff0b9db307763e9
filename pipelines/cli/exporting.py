"""The command that hands a cohort to other tools."""

from pathlib import Path
from typing import Annotated

import typer

from pipelines.cli.arguments import StudyFolder


def export(
    study: StudyFolder,
    cohort: Annotated[str, typer.Option(metavar="KEY", help="A cohort that is built and fresh.")],
    output: Annotated[Path, typer.Option(metavar="DIR", help="A new or empty folder.")],
) -> None:
    """Write a cohort as a MEDS data set, with labels and splits."""
    from pipelines.meds_export import export_meds
    from pipelines.study import Study

    samples = export_meds(Study.open(study), cohort, output)
    typer.echo(
        f"Wrote {samples:,} samples to {output}. It holds patient data: keep it as you keep the study."
    )


COMMANDS = (export,)
