"""The asset graph: what each step needs, and exactly which settings and code it depends on."""

from collections.abc import Callable, Container, Iterable
from inspect import cleandoc

from pave_model.registry import MODELS, effective_settings
from pipelines.cohorts.keys import CohortKey
from pipelines.errors import PaveError
from pipelines.labels.rules import RULES, rule_settings
from pipelines.planning.stamps import stamped_steps
from pipelines.planning.step import STAGES, Asset, Recipe, Step
from pipelines.study import Study, check_model

ASSETS: dict[str, Asset] = {}

SCHEMA = "Every table has the columns, types and ranges of its schema."
ADDS_UP = "Each sample's baseline and the parts of its explanation add up to the model's output, to 1e-4."
ONE_FOLD = "No patient is in two folds."
MATCHED = "Every set has one case and enough controls, who share its gender, age, site and hours since entry."


def _asset(
    stage: str, group: str, by: tuple[str, ...] = (), deps: tuple[str, ...] = (), **checks: str
) -> Callable[[Callable[..., Recipe]], Callable[..., Recipe]]:
    def register(recipe: Callable[..., Recipe]) -> Callable[..., Recipe]:
        name, description = recipe.__name__, cleandoc(recipe.__doc__ or "")
        ASSETS[name] = Asset(name, stage, group, by, deps, checks, description, recipe)
        return recipe

    return register


@_asset("warehouse", "warehouse", schema=SCHEMA)
def warehouse(study: Study) -> Recipe:
    """Every ICU stay and its cleaned events in DuckDB, with a count of what each cleaning rule dropped."""
    source = study.source
    own_concepts = [study.concepts_file] if study.concepts_file else []
    return Recipe(
        study.folder,
        settings={
            "source": source.model_dump(mode="json", exclude={"path"}),
            "synthetic": source.is_synthetic,
        },
        modules=[type(source).__module__],
        files=lambda: [*source.files(), *own_concepts],
    )


@_asset("labels", "labels", ("task",), ("warehouse",), schema=SCHEMA)
def labels(study: Study, task: str) -> Recipe:
    """Each eligible stay's outcome and onset, with the criteria that fired."""
    rule = study.task(task).rule
    return Recipe(
        study.folder / "labels",
        needs=[Step("warehouse")],
        settings={"rule": rule, "labels": rule_settings(rule, study.settings.labels)},
        sql=RULES[rule].sql_files,
    )


@_asset(
    "streams",
    "cohorts",
    ("task",),
    ("labels",),
    schema=SCHEMA,
    one_fold=ONE_FOLD,
    sampled_as_promised=MATCHED,
)
def matched_sets(study: Study, task: str) -> Recipe:
    """Cases with their matched controls and folds, drawn once and shared by all of the task's windows."""
    settings = study.settings
    return Recipe(
        study.folder / "sets",
        needs=[Step("warehouse"), Step("labels", (task,))],
        settings={
            "matching": settings.matching.model_dump(mode="json"),
            "folds": settings.training.folds,
            "seed": settings.seed,
        },
    )


@_asset(
    "streams",
    "cohorts",
    ("cohort",),
    ("warehouse", "labels", "matched_sets"),
    schema=SCHEMA,
    no_future_events="No event happened, or became available, after its sample's prediction time.",
    one_fold=ONE_FOLD,
    sampled_as_promised="The samples are matched, at risk at the landmark, or ahead of their target, as the key says.",
)
def event_streams(study: Study, cohort: str) -> Recipe:
    """A cohort's samples, the events that each could have known at its prediction time, and the attrition."""
    key, settings = study.cohort(cohort), study.settings
    used: dict[str, object] = {
        "variables": settings.inputs.variables.get(key.task),
        "leave_out": settings.inputs.leave_out or None,
        "fair": settings.inputs.fair or None,
    }
    if key.sampler != "matched":
        used |= {"folds": settings.training.folds, "seed": settings.seed}
    if key.sampler == "forecast":
        used |= {
            "min_age": settings.labels.min_age,
            "min_history_hours": settings.matching.min_history_hours,
            "forecasts_per_stay": settings.sampling.forecasts_per_stay,
        }
    if key.sampler == "windows":
        used["split"] = settings.sampling.split
    return Recipe(study.cohort_folder(cohort), _behind(key), settings=used, modules=[key.sampler_module])


def _behind(key: CohortKey) -> list[Step]:
    """The steps that a cohort is drawn from."""
    steps = [Step("warehouse")]
    if key.has_labels:
        steps.append(Step("labels", (key.task,)))
    if key.sampler == "matched":
        steps.append(Step("matched_sets", (key.task,)))
    return steps


@_asset("models", "models", ("cohort", "model"), ("event_streams",), schema=SCHEMA)
def trained_model(study: Study, cohort: str, model: str) -> Recipe:
    """One model trained in each cross-validation round, with its test predictions and metrics."""
    check_model(model)
    return Recipe(
        study.model_folder(cohort, model),
        needs=[Step("warehouse"), Step("event_streams", (cohort,))],
        settings={
            "training": effective_settings(model, study.settings.training_of(model)),
            "seed": study.settings.seed,
        },
        modules=[MODELS[model].module],
        uses_gpu=MODELS[model].uses_gpu,
    )


@_asset("models", "explanations", ("cohort", "model"), ("trained_model",), schema=SCHEMA, adds_up=ADDS_UP)
def pattern_contributions(study: Study, cohort: str, model: str) -> Recipe:
    """Each test sample's contribution rates and signed effects by pattern, and the ranked patterns."""
    return Recipe(
        study.model_folder(cohort, model),
        needs=[Step("event_streams", (cohort,)), Step("trained_model", (cohort, model))],
    )


@_asset("models", "explanations", ("cohort", "model"), ("trained_model",), schema=SCHEMA, adds_up=ADDS_UP)
def shapley_values(study: Study, cohort: str, model: str) -> Recipe:
    """How much each variable moved the output of a seeded choice of test samples, and on average."""
    return Recipe(
        study.model_folder(cohort, model),
        needs=[Step("event_streams", (cohort,)), Step("trained_model", (cohort, model))],
        settings={"shapley_samples": study.settings.evaluation.shapley_samples},
    )


@_asset("report", "explanations", ("cohort",), ("shapley_values",))
def faithfulness(study: Study, cohort: str) -> Recipe:
    """Whether deleting what an explanation points to moves the output, and how far the methods agree."""
    return Recipe(
        study.cohort_folder(cohort),
        needs=[Step("event_streams", (cohort,))],
        collects=_gather(study, ("shapley_values",), cohort.__eq__),
    )


@_asset("report", "evaluation", ("cohort",), ("event_streams",))
def cohort_tables(study: Study, cohort: str) -> Recipe:
    """Who is in the cohort, what was measured, the balance of cases and controls, and the cases left unmatched."""
    return Recipe(
        study.cohort_folder(cohort), [*_behind(study.cohort(cohort)), Step("event_streams", (cohort,))]
    )


@_asset("report", "evaluation", ("cohort",), ("event_streams",), schema=SCHEMA)
def shortcut_baselines(study: Study, cohort: str) -> Recipe:
    """Predictions from demographics and elapsed time, measurement counts or the SIRS count alone."""
    used: dict[str, object] = {"rounds": study.settings.training.rounds}
    if study.cohort(cohort).has_labels:
        used["labels"] = rule_settings("sirs", study.settings.labels)
    return Recipe(study.cohort_folder(cohort), [Step("event_streams", (cohort,))], settings=used)


@_asset("report", "evaluation", ("cohort",), ("trained_model", "shortcut_baselines"), schema=SCHEMA)
def evaluation(study: Study, cohort: str) -> Recipe:
    """Every model beside the shortcuts: metrics with 95% intervals, paired differences, curves and subgroups."""
    return Recipe(
        study.cohort_folder(cohort),
        needs=[Step("event_streams", (cohort,))],
        collects=_gather(study, ("trained_model", "shortcut_baselines"), cohort.__eq__),
        settings={"bootstrap": study.settings.evaluation.bootstrap, "seed": study.settings.seed},
    )


@_asset("report", "evaluation", ("cohort",), ("warehouse", "trained_model"))
def bedside_replay(study: Study, cohort: str) -> Recipe:
    """Unmatched stays scored every hour by models that never saw them: cases caught, lead time and false alerts."""
    key = study.cohort(cohort)
    if key.sampler != "matched":
        raise PaveError(f"{cohort} is not a matched cohort, so it has no bedside replay.")
    used = study.settings.evaluation.model_dump(
        include={"replay_stays", "alert_window_hours", "snooze_hours"}
    )
    return Recipe(
        study.cohort_folder(cohort),
        needs=[*_behind(key), Step("event_streams", (cohort,))],
        collects=_gather(study, ("trained_model",), cohort.__eq__),
        settings=used,
    )


@_asset("report", "evaluation", ("task",), ("trained_model", "shortcut_baselines"), schema=SCHEMA)
def hold_off_comparison(study: Study, task: str) -> Recipe:
    """Performance at each hold-off, also on the samples that all windows share, so that only lead time differs."""
    study.task(task)

    def is_window(cohort: str) -> bool:
        key = CohortKey.parse(cohort)
        return key.sampler == "matched" and key.task == task

    return Recipe(
        study.folder / "hold_offs",
        collects=_gather(study, ("trained_model", "shortcut_baselines"), is_window),
        settings={"bootstrap": study.settings.evaluation.bootstrap, "seed": study.settings.seed},
    )


@_asset(
    "report",
    "report",
    deps=(
        "pattern_contributions",
        "faithfulness",
        "cohort_tables",
        "evaluation",
        "bedside_replay",
        "hold_off_comparison",
    ),
)
def report(study: Study) -> Recipe:
    """One self-contained page of aggregates, from every cohort and model that is fresh."""
    return Recipe(study.folder, collects=_gather(study, ASSETS.keys() - {"report"}))


def _gather(
    study: Study, assets: Container[str], is_wanted: Callable[[str], bool] | None = None
) -> list[Step]:
    """The steps of these assets, among the study's own and the extra ones that were once built."""
    return [
        step
        for step in dict.fromkeys([*wanted_steps(study), *stamped_steps(study)])
        if step.asset in assets and (is_wanted is None or is_wanted(step.partition[0]))
    ]


def wanted_steps(
    study: Study, cohorts: Iterable[str] = (), models: Iterable[str] = (), until: str = "report"
) -> list[Step]:
    """The steps behind these cohorts and models (by default the study's own), each after all that it needs."""
    keys = [study.cohort(text) for text in tuple(cohorts) or study.cohorts]
    models = tuple(models)
    steps = [Step("warehouse")]
    for key in keys:
        steps += [*_behind(key), Step("event_streams", (key.text,))]
    for key in keys:
        for name in study.models(key, models):
            steps.append(Step("trained_model", (key.text, name)))
            if MODELS[name].has_patterns:
                steps.append(Step("pattern_contributions", (key.text, name)))
            steps.append(Step("shapley_values", (key.text, name)))
    for key in keys:
        assets = ["cohort_tables", "shortcut_baselines", "evaluation"]
        if study.models(key, models):
            assets += ["faithfulness", "bedside_replay"] if key.sampler == "matched" else ["faithfulness"]
        steps += [Step(asset, (key.text,)) for asset in assets]
    steps += [Step("hold_off_comparison", (key.task,)) for key in keys if key.sampler == "matched"]
    steps.append(Step("report"))
    stages = STAGES[: STAGES.index(until) + 1]
    return [step for step in dict.fromkeys(steps) if ASSETS[step.asset].stage in stages]
