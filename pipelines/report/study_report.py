"""The study's report: aggregates only."""

from collections.abc import Mapping, Sequence

from pipelines.planning.step import Step
from pipelines.report.answer import answer_section
from pipelines.report.blocks import Block, Section, counted, render
from pipelines.report.importance import importance_section
from pipelines.report.methods import definition, left_out_section, methods_section, quality_section
from pipelines.report.overview import overview_section
from pipelines.report.patterns import patterns_section
from pipelines.report.performance import performance_section
from pipelines.report.population import population_section
from pipelines.report.replay import replay_section
from pipelines.report.results import SYNTHETIC, Results
from pipelines.study import Study

_COHORT_SECTIONS = (
    population_section,
    performance_section,
    replay_section,
    patterns_section,
    importance_section,
)


def render_report(study: Study, fresh: Sequence[Step], left_out: Mapping[str, str]) -> str:
    steps = dict.fromkeys(fresh)
    cohorts = [Results(study, step.partition[0], steps) for step in fresh if step.asset == "event_streams"]
    cautions = [SYNTHETIC] if study.source.is_synthetic else []
    if left_out:
        cautions.append(
            f"Incomplete: {counted(len(left_out), 'step')} could not be included. See “What was left out”."
        )
    sections = [
        answer_section(cohorts),
        overview_section(cohorts),
        *map(_cohort_section, cohorts),
        quality_section(study, steps),
        methods_section(study, steps),
        left_out_section(study, left_out),
    ]
    lead = f"{counted(len(cohorts), 'cohort')} from a {study.source.kind} source. Aggregates only."
    return render("Study report", lead, cautions, sections)


def _cohort_section(cohort: Results) -> Section:
    blocks: list[Block] = [definition(cohort), *(section(cohort) for section in _COHORT_SECTIONS)]
    return Section(cohort.title, blocks, f"cohort-{cohort.name}", cohort.name)
