"""What the command line says at the end of a run."""

from rich.console import Console
from rich.table import Table

from pipelines.orchestration.outcome import Outcome
from pipelines.planning.planner import Planner
from pipelines.planning.stamps import read_stamp
from pipelines.planning.step import Step
from pipelines.progress import console as errors
from pipelines.study import Study


def print_summary(study: Study, outcome: Outcome) -> None:
    output = Console(highlight=False, markup=False, soft_wrap=True)
    planner = Planner(study).snapshot()
    summaries = {
        step: stamp.built["summary"]
        for step in outcome.steps
        if (stamp := read_stamp(study, step)) and planner.state(step).kind == "fresh"
    }
    table = Table("Cohort", "Samples", "Model", "Test result", box=None, pad_edge=False)
    for step, cohort in summaries.items():
        if step.asset != "event_streams":
            continue
        results = [
            (other.partition[1], summary["result"])
            for other, summary in summaries.items()
            if other.asset == "trained_model" and other.partition[0] == step.partition[0]
        ]
        for row, result in enumerate(results or [("", "")]):
            table.add_row(*(("", "") if row else (step.partition[0], cohort["size"])), *result)
    if not outcome.built and not outcome.failures:
        output.print("Everything is up to date.")
    if table.row_count:
        output.print("\nResults on SYNTHETIC data" if study.source.is_synthetic else "\nResults")
        output.print(table)
        output.print(f"\nCohorts and models: {study.folder / 'cohorts'}")
    elif summaries:
        output.print(f"Outputs: {study.folder}")
    if Step("report") in summaries:
        output.print(f"Report: {study.report}")
    for step, message in outcome.failures.items():
        errors.print(f"Error in {step}: {message}")
