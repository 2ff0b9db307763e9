"""The job that does what `pave run` does, and the schedule that starts it."""

import time
from pathlib import Path

import dagster as dg

from pipelines.errors import PaveError
from pipelines.orchestration.launcher import run_lock, run_study
from pipelines.planning.graph import wanted_steps
from pipelines.planning.locks import is_held
from pipelines.planning.planner import Planner
from pipelines.study import SETTINGS_FILE, Study

# Dagster gives a tick one minute, which is too little to digest CHARTEVENTS.
TICK_READ_LIMIT = 1e9


class Selection(dg.Config):
    cohorts: list[str] = []  # noqa: RUF012
    models: list[str] = []  # noqa: RUF012


@dg.op
def build(context: dg.OpExecutionContext, config: Selection, planner: dg.ResourceParam[Planner]) -> None:
    try:
        outcome = run_study(planner.study, config.cohorts, config.models, instance=context.instance)
    except PaveError as error:
        raise dg.Failure(str(error), allow_retries=False) from None
    context.log.info(f"Built: {', '.join(map(str, outcome.built)) or 'nothing'}")
    if outcome.failures:
        problems = "\n".join(f"{step}: {message}" for step, message in outcome.failures.items())
        raise dg.Failure(problems, allow_retries=False)


@dg.job(executor_def=dg.in_process_executor)
def refresh() -> None:
    """Build what is missing or stale, by default among the cohorts and models of pave.toml."""
    build()


def refresh_request(cohorts: list[str], models: list[str]) -> dg.RunRequest:
    return dg.RunRequest(run_config=dg.RunConfig({"build": Selection(cohorts=cohorts, models=models)}))


def define_schedules(study: Study) -> list[dg.ScheduleDefinition]:
    settings = study.settings.schedule
    if settings is None:
        return []
    try:
        schedule = dg.ScheduleDefinition(
            "refresh_what_is_stale",
            job=refresh,
            cron_schedule=settings.cron,
            execution_timezone=settings.timezone,
            execution_fn=lambda _: decide(study.folder),
            default_status=dg.DefaultScheduleStatus.RUNNING,
        )
    except dg.DagsterInvalidDefinitionError as error:
        place = study.folder / SETTINGS_FILE
        raise PaveError(f"{place}: schedule.cron: {settings.cron!r} is not a cron expression.") from error
    return [schedule]


def decide(folder: Path) -> dg.RunRequest | dg.SkipReason:
    """What a tick does. A bad pave.toml or a missing table fails the tick, so that it is noticed."""
    study = Study.open(folder)
    if study.settings.schedule is None:
        return dg.SkipReason(f"{SETTINGS_FILE} has no [schedule] any more.")
    if is_held(run_lock(study)):
        return dg.SkipReason("Another run is building this study.")
    if arriving := _written_within(study, study.settings.schedule.quiet_seconds):
        return dg.SkipReason(f"The source may still be being copied: {arriving.name} was just written.")
    planner = Planner(study, TICK_READ_LIMIT)
    states = planner.outlook(wanted_steps(study))
    for step, state in states.items():
        if state.is_pending and planner.is_ready(step):
            return dg.RunRequest(tags={"pave/because": f"{step}: {state.reason}"})
    refused = [
        f" {step} was refused: {state.reason}" for step, state in states.items() if state.kind == "refused"
    ]
    return dg.SkipReason("".join(["Nothing is stale.", *refused[:1]]))


def _written_within(study: Study, seconds: float) -> Path | None:
    """Any file in the source counts, since rsync and browsers write under another name first."""
    source = study.source.path
    for path in [source] if source.is_file() else source.rglob("*"):
        if path.is_relative_to(study.bookkeeping) or path.is_relative_to(study.dagster_home):
            continue  # A study may lie inside its source, and these change all the time.
        try:
            # ctime, because a copy can keep the original's mtime.
            if path.is_file() and time.time() - path.stat().st_ctime < seconds:
                return path
        except FileNotFoundError:
            return path
    return None
