"""Everything else that users call, on a small and a large input. These have no baselines.

Steps are timed as the planner runs them, with their checks and publishing, after their imports.
"""

from collections.abc import Iterator
from functools import partial
from importlib import import_module
from pathlib import Path

from benchmarks.inputs import challenge, hospital_tables, replicated_demo, synthetic_mimic3
from benchmarks.measure import Options, Row, Usage, run_function, run_here
from benchmarks.pipeline import pave
from pave_model.registry import MODELS
from pipelines.meds_export import export_meds
from pipelines.planning.execution import execute
from pipelines.planning.graph import ASSETS, wanted_steps
from pipelines.planning.planner import Planner
from pipelines.planning.step import Step
from pipelines.scaffold import init_study
from pipelines.study import SETTINGS_FILE, Study
from pipelines.synthetic.wearables import write_mhealth, write_ppg_dalia

COHORT = "sepsis2-6h"
EXPLAINED = ["pave", "lr"]
SETTINGS = """\
cohorts = ["{cohort}"]
models = {models}
source.kind = "mimic3"
source.path = "{data}"
matching.age_caliper = 10
training.rounds = 1
training.epochs = 1
evaluation.replay_stays = {replayed}
"""


def rows(options: Options) -> Iterator[Row]:
    for large in (False,) if options.quick else (False, True):
        patients = 4690 if large else 300
        data, folder = synthetic_mimic3(options, patients), options.emptied(f"studies/others-{patients}")
        settings = SETTINGS.format(cohort=COHORT, models=EXPLAINED, data=data, replayed=400 if large else 20)
        (folder / SETTINGS_FILE).write_text(settings)
        models = [] if options.quick else list(MODELS)
        yield from run_function(_step_rows, folder, models).result
        arguments = ("--cohort", COHORT, "--model", "pave", "--data", data, "--output", folder / "scores.csv")
        yield Row(
            f"`pave predict`, {patients:,} patients' MIMIC-III files", pave("predict", folder, *arguments)
        )
        for kind, files in _sources(options, Study.open(folder), large).items():
            study = init_study(options.emptied(f"studies/{kind}"), kind, files)
            # The small ones share this process, which has imported the libraries already.
            usage = (run_function if large else run_here)(_build_warehouse, study.folder)
            yield Row(f"Source {kind} to warehouse, {usage.result:,} events", usage)


def _step_rows(folder: Path, models: list[str]) -> list[Row]:
    study = Study.open(folder)
    planner = Planner(study)
    fits = [Step("trained_model", (COHORT, name)) for name in models if name not in EXPLAINED]
    timed: dict[Step, Usage] = {}
    for step in [*wanted_steps(study), *fits]:
        for module in (ASSETS[step.asset].module, *planner.recipe(step).modules):
            import_module(module)
        timed[step] = run_here(execute, planner, step)
    cohort = timed[Step("event_streams", (COHORT,))].result.summary
    return [
        Row(f"{_title(step)}, {cohort['rows']:,} samples", usage)
        for step, usage in timed.items()
        if step.asset != "warehouse"
    ]


def _title(step: Step) -> str:
    model = "".join(step.partition[1:])
    if step.asset == "trained_model":
        return f"Fitting {model} (one round{', one epoch' * ('epochs' in MODELS[model].defaults)})"
    return f"`{step.asset}`" + (f" of {model}" if model else "")


def _sources(options: Options, study: Study, large: bool) -> dict[str, Path]:
    size = "large" if large else "small"
    mhealth = partial(write_mhealth, subjects=10 if large else 2)
    ppg_dalia = partial(write_ppg_dalia, subjects=15 if large else 2, seconds=8640 if large else 120)
    return {
        "mimic4": replicated_demo(options, 4, 10 if large else 1),
        "physionet2012": challenge(options, 2012, small=not large),
        "physionet2019": challenge(options, 2019, small=not large),
        "tables": hospital_tables(options, size, study.warehouse),
        "meds": options.cached(f"meds-{size}", partial(export_meds, study, COHORT)),
        "mhealth": options.cached(f"mhealth-{size}", mhealth),
        "ppg_dalia": options.cached(f"ppg-dalia-{size}", ppg_dalia),
    }


def _build_warehouse(folder: Path) -> int:
    return int(execute(Planner(Study.open(folder)), Step("warehouse")).summary["rows"])
