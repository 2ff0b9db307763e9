"""Reading the pages as their users do. `python -m tests.report.pages STUDY` retakes the pictures in docs/images."""

import csv
import re
import sys
from base64 import b64decode
from html import unescape
from html.parser import HTMLParser
from io import StringIO
from pathlib import Path

from pipelines.files import read_table
from pipelines.planning.stamps import stamped_steps
from pipelines.report.study_report import render_report
from pipelines.study import Study
from tests.operations.browser import browsing
from tests.studies import pave


def report_of(folder, keep=lambda step: True, left_out=None):
    study = Study.open(folder)
    return render_report(study, list(filter(keep, stamped_steps(study))), left_out or {})


def words(page):
    body = re.sub(r"<[^>]*>", " ", page[page.index("<body>") :])
    return " ".join(unescape(body).split())


def tags(page):
    found, parser = set(), HTMLParser()
    parser.handle_starttag = lambda tag, attributes: found.add(tag)
    parser.feed(page)
    return found


def downloads(page, name=""):
    """The rows of each CSV file whose name starts so."""
    links = re.findall(rf'download="{name}[^"]*" href="data:text/csv;base64,([^"]*)"', page)
    return [list(csv.DictReader(StringIO(b64decode(link).decode("utf-8-sig")))) for link in links]


def rewrite(path, change):
    change(read_table(path)).write_parquet(path)


def explain(study, cohort, model, stay, *more):
    result = pave("explain", study, "--cohort", cohort, "--model", model, "--stay", stay, *more)
    assert result.code == 0, result.err
    return Path(result.out.removeprefix("Wrote ").strip())


def photograph(page_file, target, height):
    with browsing(page_file.resolve().as_uri(), 1150, height) as (page, _):
        page.goto(page_file.resolve().as_uri())
        page.screenshot(path=target)


if __name__ == "__main__":
    study, cohort, model = Study.open(sys.argv[1]), "mortality-10h", "pave_plus"
    assert study.source.is_synthetic, "Only synthetic patients may be pictured."
    samples = read_table(study.cohort_folder(cohort) / "samples.parquet").filter(label=1)
    scores = read_table(study.model_folder(cohort, model) / "predictions.parquet")
    cases = samples.join(scores, on="sample_id").sort("score", "sample_id")
    patient = explain(study.folder, cohort, model, cases["stay_id"][cases.height * 3 // 4])
    photograph(study.report, "docs/images/report.png", 1525)
    photograph(patient, "docs/images/patient.png", 1990)
