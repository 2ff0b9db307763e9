"""The commands that use a saved model on other files."""

from pathlib import Path
from typing import Annotated

import typer

from pipelines.cli.arguments import Cohort, Model, StudyFolder

Data = Annotated[
    Path, typer.Option(help="The folder of the other files, or a pave.toml that describes them.")
]
Kind = Annotated[str | None, typer.Option(metavar="KIND", help="Their kind, if it is not the study's.")]


def predict(
    study: StudyFolder,
    cohort: Cohort,
    model: Model,
    data: Data,
    output: Annotated[Path, typer.Option(help="The .csv or .parquet file to write.")],
    source: Kind = None,
    at_hours: Annotated[
        float | None,
        typer.Option(
            min=0, max=1e5, help="Score this long after entry, not at the landmark or last measurement."
        ),
    ] = None,
) -> None:
    """Score other patients with a saved model. Needs no outcomes."""
    from pipelines.scoring import predict as scoring
    from pipelines.scoring.other_files import other_source
    from pipelines.study import Study

    opened = Study.open(study)
    scoring.check_output(opened, other_source(opened, data, source), output)
    predictions = scoring.predict(opened, cohort, model, data, source, at_hours)
    scoring.write_predictions(predictions.table, output)
    typer.echo("\n".join([*predictions.notes, f"Wrote {predictions.table.height:,} stays to {output}"]))


def validate(study: StudyFolder, cohort: Cohort, model: Model, data: Data, source: Kind = None) -> None:
    """Build the same cohort from other files, and print a saved model's metrics on it."""
    from pipelines.scoring.validate import validate
    from pipelines.study import Study

    result = validate(Study.open(study), cohort, model, data, source)
    lines = [*result.notes, "", f"{'Left':>9} {'Dropped':>9}  Step"]
    lines += [f"{left:>9,} {dropped:>9,}  {step}" for step, left, dropped, _ in result.attrition.rows()]
    lines += ["", f"{model} on {cohort} of {data}, with 95% intervals"]
    for metric, estimate, low, high in result.metrics.drop("model").rows():
        figure = "undefined" if estimate is None else f"{estimate:.3f}"
        lines.append(f"{metric:<18} {figure}" + ("" if low is None else f"  ({low:.3f} to {high:.3f})"))
    typer.echo("\n".join(lines).lstrip("\n"))


COMMANDS = (predict, validate)
