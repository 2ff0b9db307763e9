"""The commands that inspect and serve a study."""

from typing import Annotated

import typer

from pipelines.cli.arguments import StudyFolder


def status(study: StudyFolder) -> None:
    """Say what is fresh, stale or missing, and why."""
    from pipelines.planning.planner import Planner
    from pipelines.study import Study

    own, extras = Planner(Study.open(study)).overview()
    width = max(len(str(step)) for step in (*own, *extras))
    for title, states in (("In pave.toml", own), ("\nExtra, rebuilt only with --cohort or --model", extras)):
        if states:
            typer.echo(title)
        for step, state in states.items():
            kind = typer.style(f"{state.kind:7}", fg="green" if state.kind == "fresh" else "yellow")
            typer.echo(f"  {kind}  {step!s:{width}}  {state.reason}".rstrip())
    pending = sum(state.is_pending for state in own.values())
    typer.echo(
        f"\n{pending} of {len(own)} steps to build with pave run." if pending else "\nNothing to build."
    )


def ui(
    study: StudyFolder,
    port: Annotated[int, typer.Option(min=1, max=65535, help="The port on 127.0.0.1.")] = 3000,
) -> None:
    """Serve the Dagster UI, and run the schedule, until Ctrl-C."""
    from pipelines.orchestration.ui import serve_ui
    from pipelines.study import Study

    serve_ui(Study.open(study), port)


def worker(
    study: StudyFolder,
    gpu: Annotated[bool, typer.Option("--gpu", help="Take the steps that use a GPU.")] = False,
) -> None:
    """Take steps from the queues of [workers] in pave.toml, until Ctrl-C."""
    from pipelines.errors import PaveError
    from pipelines.orchestration.instance import require_workers_extra
    from pipelines.study import SETTINGS_FILE, Study

    opened = Study.open(study)
    if opened.settings.workers is None:
        raise PaveError(f"{opened.folder / SETTINGS_FILE} has no [workers] table. See docs/operations.md.")
    require_workers_extra()
    from pipelines.orchestration.workers import serve

    serve(opened.settings.workers, "gpu" if gpu else "cpu")


COMMANDS = (status, ui, worker)
