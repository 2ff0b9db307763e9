"""The command that explains one patient."""

from pathlib import Path
from typing import Annotated

import typer

from pipelines.cli.arguments import Cohort, Model, StudyFolder


def explain(
    study: StudyFolder,
    cohort: Cohort,
    model: Model,
    stay: Annotated[str, typer.Option(metavar="ID", help="The stay_id, as in the cohort's samples.parquet.")],
    sample: Annotated[
        int | None,
        typer.Option(metavar="N", help="The sample_id, where a stay has several. By default its latest."),
    ] = None,
    output: Annotated[
        Path | None, typer.Option(help="The .html file to write. By default it goes in STUDY/patients.")
    ] = None,
) -> None:
    """Write one patient's page: the events that a model saw, and why it scored them as it did."""
    from pipelines.files import write_private
    from pipelines.report import patient_page
    from pipelines.report.stay import ExplainedStay
    from pipelines.study import Study

    opened = Study.open(study)
    if output is not None:
        patient_page.check_output(opened, output)
    page = patient_page.render_patient_page(ExplainedStay.open(opened, cohort, model, stay, sample))
    path = output or patient_page.page_path(opened, cohort, model, stay, sample)
    write_private(path, page.encode())
    typer.echo(f"Wrote {path}")


COMMANDS = (explain,)
