"""Everything fresh to report.html."""

from pipelines.planning.step import Built, Work
from pipelines.report.study_report import render_report


def build(work: Work) -> Built:
    page = render_report(work.study, work.collected, work.left_out)
    (work.out / work.study.report.name).write_text(page, encoding="utf-8")
    assets = [step.asset for step in work.collected]
    return Built({"cohorts": assets.count("event_streams"), "models": assets.count("trained_model")})
