import os
import shutil
import subprocess
import sys
from dataclasses import replace

import duckdb
import pytest

from pipelines.labels.rules import RULES
from pipelines.planning import digests
from pipelines.planning.graph import wanted_steps
from pipelines.planning.ordering import in_order
from pipelines.planning.planner import Planner
from pipelines.resources import PACKAGE, SQL_FOLDER
from pipelines.study import Study
from tests.operations.results import assert_only_touches, not_fresh, recompress, states
from tests.studies import edit_settings, outputs, pave

MORTALITY = [
    "labels mortality",
    "matched_sets mortality",
    "event_streams mortality-4h",
    "trained_model mortality-4h pave",
    "pattern_contributions mortality-4h pave",
]
SEPSIS = [step.replace("mortality-4h", "sepsis2-6h").replace("mortality", "sepsis2") for step in MORTALITY]
SPINE = {"warehouse", *MORTALITY, *SEPSIS, "report"}


def both_from(start):
    return {*MORTALITY[start:], *SEPSIS[start:], "report"}


def assert_stale(study, expected):
    stale = not_fresh(study)
    assert stale & SPINE == set(expected)
    if not set(expected) & set(MORTALITY):
        assert not [step for step in stale if "mortality-4h pave" in step]


@pytest.mark.parametrize(
    ("old", "new", "stale"),
    [
        ("epochs = 2", "epochs = 2\nlearning_rate = 0.01", both_from(3)),
        ("epochs = 2", 'epochs = 2\ndevice = "cpu"\nbatch_size = 64  # the default', []),
        ("folds = 3", "folds = 4", both_from(1)),
        ("age_caliper = 10", "age_caliper = 9", both_from(1)),
        ("[source]", "seed = 1\n[source]", both_from(1)),
        ("[matching]", "[labels]\nheart_rate_above = 100\n[matching]", [*SEPSIS, "report"]),
        ("[matching]", '[inputs.variables]\nsepsis2 = ["heart_rate"]\n[matching]', [*SEPSIS[2:], "report"]),
        ("[matching]", '[schedule]\ncron = "@daily"\n[matching]', []),
    ],
)
def test_a_setting_makes_stale_exactly_what_depends_on_it(study, old, new, stale):
    edit_settings(study, old, new)
    assert_stale(study, stale)


@pytest.mark.parametrize(
    ("name", "stale"),
    [
        ("sql/warehouse/events.sql", SPINE),
        ("sql/mimic_items.csv", SPINE),
        ("sql/labels/sepsis2.sql", [*SEPSIS, "report"]),
        ("sql/labels/mortality.sql", [*MORTALITY, "report"]),
        ("sql/labels/hospital_mortality.sql", []),
        ("sql/cohorts/event_streams.sql", both_from(2)),
        ("pipelines/sources/delimited.py", SPINE),
        ("pipelines/cohorts/matching.py", both_from(1)),
        ("pave_model/pave/network.py", both_from(3)),
        ("pipelines/steps/report.py", ["report"]),
        ("pipelines/cli/building.py", []),
        ("pipelines/orchestration/launcher.py", []),
    ],
)
def test_an_edit_to_sql_or_code_makes_stale_exactly_what_runs_it(
    built_study, tmp_path, monkeypatch, name, stale
):
    for folder in ("pipelines", "pave_model", "sql"):
        shutil.copytree(PACKAGE.parent / folder, tmp_path / folder, ignore=shutil.ignore_patterns("*.pyc"))
    monkeypatch.setattr(digests, "PACKAGE", tmp_path / "pipelines")
    monkeypatch.setattr(digests, "SQL_FOLDER", tmp_path / "sql")
    (tmp_path / name).write_text((tmp_path / name).read_text() + "\n")
    assert_stale(built_study, stale)
    if stale:
        assert any(f"{name} changed" in state.reason for state in states(built_study).values())


def test_only_the_contents_of_files_count(study):
    for path in [*study.glob("data/*"), *study.rglob("*.parquet"), study / "warehouse.duckdb"]:
        os.utime(path, (1, 1))
    assert not not_fresh(study)
    recompress(study)
    assert_stale(study, SPINE)
    assert states(study)["warehouse"].reason == "PATIENTS.csv.gz changed"


def test_an_output_edited_in_place_is_stale(study):
    path = study / "sets" / "sepsis2.attrition.csv"
    path.write_bytes(path.read_bytes().swapcase())
    assert states(study)["matched_sets sepsis2"].reason == "sets/sepsis2.attrition.csv was changed"


def test_a_warehouse_edited_by_sql_is_stale(study):
    with duckdb.connect(study / "warehouse.duckdb") as notebook:
        notebook.execute("UPDATE stays SET age = age + 1")
    assert states(study)["warehouse"].reason == "warehouse.duckdb was changed"


def test_a_deleted_output_is_rebuilt_and_nothing_else(study):
    before = outputs(study)
    (study / "sets" / "sepsis2.parquet").unlink()
    assert states(study)["matched_sets sepsis2"].reason == "sets/sepsis2.parquet was deleted"
    assert pave("run", study).code == 0
    changed = {name for name, identity in outputs(study).items() if identity != before[name]}
    assert changed == {"sets/sepsis2.parquet", "sets/sepsis2.attrition.csv"}


def test_a_new_window_touches_nothing_else_and_is_reported_only_while_fresh(study):
    before = outputs(study)
    assert pave("run", study, "--cohort", "mortality-5h").code == 0
    changed = {name for name, identity in outputs(study).items() if identity != before.get(name)}
    assert_only_touches(changed, "mortality-5h")
    assert not not_fresh(study)
    assert "cohorts/mortality-5h/models/pave/predictions.parquet" in changed
    assert "mortality-5h" in (study / "report.html").read_text()

    shutil.rmtree(study / "cohorts" / "mortality-5h")
    own, extra = pave("status", study).out.split("Extra")
    assert "mortality-5h" in extra
    assert "was deleted" in extra
    assert "stale    report" in own
    assert pave("run", study).code == 0
    assert "mortality-5h" not in (study / "report.html").read_text()


@pytest.mark.parametrize("key", ["../junk", "mortality-4h/../..", "mortality-4h|pave", "Mortality-4h", ""])
def test_a_malformed_key_never_becomes_a_path(study, key):
    before = set(study.parent.rglob("*"))
    for option in ("--cohort", "--model"):
        assert pave("run", study, option, key).code == 1
    assert set(study.parent.rglob("*")) == before


def test_status_says_why_without_the_heavy_libraries(study):
    edit_settings(study, "[training]", "[training]\nlearning_rate = 0.01")
    script = "import atexit, sys; atexit.register(lambda: print(*sys.modules)); import pipelines.cli as c; c.main()"
    result = subprocess.run([sys.executable, "-c", script, "status", study], capture_output=True, text=True)
    *lines, modules = [" ".join(line.split()) for line in result.stdout.splitlines()]
    assert "fresh warehouse" in lines
    assert "stale trained_model sepsis2-6h pave training.learning_rate changed from 0.0001 to 0.01" in lines
    assert not {"dagster", "torch", "polars", "duckdb"} & set(modules.split())


def test_a_moved_study_is_fresh_and_still_builds(study):
    moved = study.rename(study.with_name("100% é #1"))
    assert "up to date" in pave("run", moved).out
    (moved / "report.html").unlink()
    assert pave("run", moved).code == 0
    assert list(moved.parent.iterdir()) == [moved]
    assert not not_fresh(moved)


@pytest.mark.parametrize("cohorts", [[], ["mortality-5h"]])
def test_steps_come_after_what_they_need_and_collect_even_if_never_built(built_study, cohorts):
    study = Study.open(built_study)
    steps = in_order(study, wanted_steps(study, cohorts)[::-1])
    # Extra steps are collected only once they are built. Here they are the study's own.
    planner = Planner(
        replace(study, settings=study.settings.model_copy(update={"cohorts": cohorts or study.cohorts}))
    )
    for position, step in enumerate(steps):
        recipe = planner.recipe(step)
        assert not {*recipe.needs, *recipe.collects} & set(steps[position:])


def test_every_sql_file_is_named_in_a_way_that_the_planner_follows():
    modules = [
        ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts) for path in PACKAGE.rglob("*.py")
    ]
    covered = digests.code_digests(modules, {name for rule in RULES.values() for name in rule.sql_files})
    shipped = {f"sql/{path.relative_to(SQL_FOLDER)}" for path in SQL_FOLDER.rglob("*.*")}
    assert shipped - set(covered) == set()
