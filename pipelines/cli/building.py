"""The commands that start and build a study."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pipelines.cli.arguments import StudyFolder

if TYPE_CHECKING:
    from pipelines.study import Study


def demo(
    study: StudyFolder = Path("demo-study"),
    patients: Annotated[int | None, typer.Option(min=1, help="How many synthetic patients to write.")] = None,
) -> None:
    """Write synthetic MIMIC-III files, then run a small study on them."""
    from pipelines.demo import prepare_demo

    _run(prepare_demo(study, patients), [], [], "report")


def init(
    study: StudyFolder,
    source: Annotated[str, typer.Option(metavar="KIND", help="The kind of source, such as mimic3.")],
    data: Annotated[Path, typer.Option(help="The folder of source files.")],
) -> None:
    """Start a study: write a commented pave.toml."""
    import shlex

    from pipelines.scaffold import init_study

    folder = init_study(study, source, data).folder
    typer.echo(f"Wrote {folder / 'pave.toml'}. Next: pave run {shlex.quote(str(study))}")


def run(
    study: StudyFolder,
    cohort: Annotated[
        list[str] | None, typer.Option(metavar="KEY", help="Build this cohort, not those in pave.toml.")
    ] = None,
    model: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Train this model, not those in pave.toml.")
    ] = None,
    until: Annotated[
        str, typer.Option(metavar="STAGE", help="Stop after warehouse, labels, streams, models or report.")
    ] = "report",
) -> None:
    """Build what is missing or stale."""
    from pipelines.study import Study

    _run(Study.open(study), cohort or [], model or [], until)


def _run(study: "Study", cohorts: list[str], models: list[str], until: str) -> None:
    from pipelines.cli.summary import print_summary
    from pipelines.orchestration.launcher import run_study

    outcome = run_study(study, cohorts, models, until)
    print_summary(study, outcome)
    if outcome.failures:
        raise typer.Exit(1)


COMMANDS = (demo, init, run)
