"""The plot that Dagster's UI shows for a step, drawn as the report draws it."""

from pipelines.planning.step import Step
from pipelines.report.charts import Chart
from pipelines.report.importance import importance_chart, importances
from pipelines.report.patterns import top_patterns_chart
from pipelines.report.performance import curve_figures
from pipelines.report.population import attrition_chart
from pipelines.report.results import Results
from pipelines.study import Study


def plot_of(study: Study, step: Step) -> Chart | None:
    """A Vega-Lite specification of aggregates, from the step's published files, if it has one."""
    match step.asset, step.partition:
        case "event_streams", (cohort,):
            attrition = Results(study, cohort, {step}).table(step.asset, "attrition.csv")
            return None if attrition is None else attrition_chart(attrition)
        case "evaluation", (cohort,):
            evaluated = Results(study, cohort, {step}).evaluation("comparison")
            names = () if evaluated is None else evaluated["model"]
            results = Results(
                study, cohort, {step, *(Step("trained_model", (cohort, name)) for name in names)}
            )
            return next((figure.chart for figure in curve_figures(results)), None)
        case "pattern_contributions", (cohort, model):
            return top_patterns_chart(Results(study, cohort, {step}), model)
        case "shapley_values", (cohort, model):
            results = Results(study, cohort, {step})
            return importance_chart(importances(results, model), results.unit)
    return None
