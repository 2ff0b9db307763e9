"""What `pave init` writes for a hospital's own tables: their tasks, and cohorts that they can serve."""

import tomllib

from duckdb import DuckDBPyConnection

from pipelines.database import connect_in_memory, run_sql
from pipelines.errors import PaveError
from pipelines.resources import sql_text
from pipelines.sources.base import Suggestion
from pipelines.sources.mapped import toml
from pipelines.sources.staging import stage_file
from pipelines.sources.tables import ENDINGS, Outcomes, Tables
from pipelines.sources.tables_reader import columns_of, load_outcomes, load_stays, task_name

MAX_TASKS = 50
MAX_COHORTS = 4
ENOUGH_SETS = 20

SETTINGS = """
# Files and columns with the usual names need no mapping. See docs/own-data.md.
[source.stays]
# file = "stays.csv"  # CSV or Parquet
# columns = {{ stay_id = "Encounter", subject_id = "Patient", intime = "Admitted", outtime = "Discharged" }}
# extra = ["ward"]    # more columns, for [matching] also_on

[[source.events]]  # repeat this table for more files
# file = "events.csv"
# columns = {{ stay_id = "Encounter", time = "Taken", available_time = "Reported", variable = "Test" }}

[source.variables]  # your name = a built-in variable; names that are not mapped stay variables of their own
# HR = "heart_rate"
# "Bed number" = ""  # left out

[source.units]  # for rows that state no unit
# creatinine = "umol/L"

[source.outcomes]
# file = "outcomes.csv"
{outcome_columns}

[source.outcomes.tasks]  # sirs, from the measurements, is always there
{tasks}"""
OUTCOME_COLUMNS = '# columns = { stay_id = "Encounter", task = "Diagnosis", onset = "Began" }'
EXAMPLE_TASKS = """\
# sepsis = { timed = true }                            # serves sepsis-6h and sepsis-at24h
# readmission = { timed = false }                      # serves readmission-at24h
# aki = { file = "stays.csv", columns.onset = "aki_time" }
"""


def suggest(source: Tables) -> Suggestion:
    """A fault in the files is no reason to write nothing: pave.toml is where most of them are settled."""
    if not source.path.is_dir():
        raise PaveError(f"The data folder {source.path} does not exist.")
    if not any(path.name.lower().removesuffix(".gz").endswith(ENDINGS) for path in source.path.rglob("*")):
        raise PaveError(f"{source.path} holds no CSV or Parquet files.")
    tasks: dict[str, str] = {}
    outcome_columns, problem = OUTCOME_COLUMNS, None
    with connect_in_memory() as connection, source.spelling().in_force():
        run_sql(connection, "warehouse/tables.sql", "warehouse/staging.sql", "tables/macros.sql")
        cohorts = []
        try:
            outcome_columns, tasks = _recorded_tasks(connection, source)
            tasks = tasks | {name: task for name, task in _death_tasks(source).items() if name not in tasks}
            cohorts = _cohorts(connection, _with_settings(source, outcome_columns, tasks))
            for table in source.events:
                columns_of(table, source.path, ("stay_id", "time", "variable", "value"))
        except PaveError as error:
            problem = str(error)
    cohorts = cohorts or _with_settings(source, outcome_columns, tasks).default_cohorts()
    return Suggestion(cohorts[:MAX_COHORTS], _settings(outcome_columns, tasks), problem)


def _settings(outcome_columns: str, tasks: dict[str, str]) -> str:
    lines = "".join(f"{name} = {{ {task} }}\n" for name, task in tasks.items())
    return SETTINGS.format(outcome_columns=outcome_columns, tasks=lines or EXAMPLE_TASKS)


def _with_settings(source: Tables, outcome_columns: str, tasks: dict[str, str]) -> Tables:
    settings = tomllib.loads(_settings(outcome_columns, tasks))["source"]
    return Tables(kind=source.kind, path=source.path, **settings)


def _recorded_tasks(connection: DuckDBPyConnection, source: Tables) -> tuple[str, dict[str, str]]:
    if not any(path.name.lower().startswith("outcomes.") for path in source.path.iterdir()):
        return OUTCOME_COLUMNS, {}
    columns = columns_of(Outcomes(), source.path, ["stay_id"])
    stage_file(connection, "listing", Outcomes().locate(source.path), columns.as_text())
    [(words, answers)] = connection.sql(
        "SELECT count(*) FILTER (NOT is_blank(outcome)), count(truth(outcome)) FROM raw_listing"
    ).fetchall()
    # A column named outcome often holds the outcome's name.
    holds_names = words and not answers and not columns.aliases["task"]
    found = connection.sql(f"""
        SELECT coalesce({"outcome" if holds_names else "task"}, 'outcome'), bool_or(NOT is_blank(onset))
        FROM raw_listing GROUP BY 1 ORDER BY count(*) DESC, 1
    """).fetchall()
    if len(found) > MAX_TASKS:
        raise PaveError(f"The outcomes name {len(found):,} tasks. List yours under [source.outcomes.tasks].")
    mapping = (
        f"columns = {{ task = {toml(columns.aliases['outcome'][0])} }}" if holds_names else OUTCOME_COLUMNS
    )
    return mapping, {task_name(name): f"timed = {toml(timed)}" for name, timed in found}


def _death_tasks(source: Tables) -> dict[str, str]:
    has = columns_of(source.stays, source.path, ["stay_id"]).aliases
    rules = {
        "mortality": has["death_time"],
        "hospital_mortality": has["death_time"] or has["died_in_hospital"],
    }
    return {rule: f"rule = {toml(rule)}" for rule, is_served in rules.items() if is_served}


def _cohorts(connection: DuckDBPyConnection, source: Tables) -> list[str]:
    """For each task a matched cohort if enough cases have controls, else a landmark that keeps most cases."""
    load_stays(connection, source)
    recorded, cohorts = source.recorded_tasks(), []
    for name in source.outcomes.tasks:
        if name in recorded:
            load_outcomes(connection, source, name, recorded[name])
        else:
            deaths = "INSERT INTO outcomes SELECT stay_id, ?, died_in_hospital, death_time FROM source_stays"
            connection.execute(deaths, [name])
        [(matched, *at_risk)] = connection.sql(sql_text("tables/reach.sql"), params={"task": name}).fetchall()
        if source.tasks()[name].timed and matched >= ENOUGH_SETS:
            cohorts.append(f"{name}-6h")
        elif at_risk[-1]:
            kept = zip((24, 12, 4), at_risk, strict=True)
            cohorts.append(f"{name}-at{next(hours for hours, cases in kept if 2 * cases >= at_risk[-1])}h")
    return cohorts
