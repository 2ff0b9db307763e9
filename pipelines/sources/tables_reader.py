"""Read a hospital's own tables into the staging tables of sql/warehouse/staging.sql."""

import re
import unicodedata
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from duckdb import DuckDBPyConnection

from pipelines.concepts import Concept
from pipelines.database import run_sql
from pipelines.errors import PaveError, unknown
from pipelines.progress import console
from pipelines.resources import sql_text
from pipelines.sources.cells import Kind
from pipelines.sources.columns import Columns
from pipelines.sources.long_events import load_events
from pipelines.sources.staging import header_of, stage_file
from pipelines.sources.tables import OwnTask, Stays, Table, Tables
from pipelines.sources.text_layout import MissingColumnError, plain_name

KINDS: dict[str, Kind] = {
    **dict.fromkeys(
        ("intime", "outtime", "birth_date", "death_time", "time", "available_time", "onset"), "time"
    ),
    **dict.fromkeys(("age", "value"), "reading"),
}
# Names that the later steps give to columns of their own, beside those of the stays.
RESERVED = (
    "label",
    "outcome",
    "onset",
    "fold",
    "row",
    "patient",
    "stratum",
    "elapsed",
    "value",
    "patient_key",
)


def load_tables(connection: DuckDBPyConnection, source: Tables, concepts: list[Concept]) -> None:
    # A missing column in the large file should not wait for the others to load.
    events = [
        (table.locate(source.path), columns_of(table, source.path, ("stay_id", "time", "variable", "value")))
        for table in source.events
    ]
    load_stays(connection, source)
    for name, task in source.recorded_tasks().items():
        load_outcomes(connection, source, name, task)
    names = ["events", *(f"events_{number}" for number in range(2, len(events) + 1))]
    for name, (path, columns) in zip(names, events, strict=True):
        stage_file(connection, name, path, replace(columns, filled=["variable"]))
        _check_stay_ids(connection, f"raw_{name}", path)
    connection.execute(f"""
        CREATE TEMP VIEW long_events AS
        SELECT patient_key, listed.*
        FROM ({" UNION ALL ".join(f"FROM raw_{name}" for name in names)}) AS listed
        LEFT JOIN source_stays USING (stay_id)
    """)
    load_events(connection, source, concepts, ", ".join(str(path) for path, _ in events))


def columns_of(table: Table, folder: Path, required: Collection[str], spare: Collection[str] = ()) -> Columns:
    """A mapped column is required too, unless it is `spare`. One that the file lacks gets no alias."""
    taken = {plain_name(name) for name in table.columns.values()}
    aliases = {
        column: [n for n in names if plain_name(n) not in taken] for column, names in table.usual.items()
    }
    aliases |= {column: [name] if name else [] for column, name in table.columns.items()}
    needed = {*required, *(column for column, name in table.columns.items() if name)} - {*spare}
    needed -= {column for column in ("value", "outtime") if table.columns.get(column) == ""}
    columns = Columns(
        {column: KINDS.get(column, "text") for column in table.usual},
        optional=table.usual.keys() - needed,
        aliases=aliases,
    )
    try:
        found = header_of(table.locate(folder), columns).written
    except MissingColumnError as error:
        column = error.missing[0]
        if table.columns.get(column):
            raise PaveError(
                f"{table.locate(folder)} has no column {table.columns[column]}, which [source.{table.name}] names."
            ) from error
        raise PaveError(
            f'{error} Give its name under [source.{table.name}], as in columns.{column} = "its name".'
        ) from error
    return replace(
        columns, aliases={column: [found[column]] if column in found else [] for column in aliases}
    )


def load_stays(connection: DuckDBPyConnection, source: Tables) -> None:
    run_sql(connection, "tables/macros.sql")
    path = source.stays.locate(source.path)
    spare = () if source.with_outcomes else ("outtime", "death_time", "died_in_hospital")
    columns = columns_of(source.stays, source.path, ("stay_id", "intime", "outtime", "gender"), spare)
    has = {column for column, names in columns.aliases.items() if names}
    if not has & {"age", "birth_date"}:
        raise PaveError(
            f"{path} has no column age or birth_date. Give its name under [source.stays] columns."
        )
    for name, task in source.outcomes.tasks.items() if source.with_outcomes else ():
        needs = {"mortality": {"death_time"}, "hospital_mortality": {"death_time", "died_in_hospital"}}
        if task.rule in needs and not has & needs[task.rule]:
            raise PaveError(
                f"{path} has no column {' or '.join(sorted(needs[task.rule]))}, which {name} needs."
            )
    extra = _extra_columns(connection, source.stays)
    columns = replace(
        columns,
        kinds={**columns.kinds, **dict.fromkeys(extra, "text")},
        aliases={**columns.aliases, **{name: [written] for name, written in extra.items()}},
        optional=[*columns.optional, *(() if source.with_outcomes else extra)],
        filled=["stay_id", "subject_id", "intime"],
    )
    stage_file(connection, "stays", path, columns, key="stay_id")
    if not connection.sql("FROM raw_stays LIMIT 1").fetchall():
        raise PaveError(f"{path} has no rows.")
    # MIMIC-III's extracts give those over 89 an age of about 300.
    faults = {
        "age.number IS NULL AND age.text IS NOT NULL": "its age is not a number",
        "age.number NOT BETWEEN 0 AND 120 AND age.number NOT BETWEEN 299 AND 320": "its age is not in years",
        "truth(died_in_hospital) IS NULL AND NOT is_blank(died_in_hospital)": "died_in_hospital is not 1 or 0",
    }
    _refuse_rows(connection, "raw_stays", path, faults)
    survival = "death_time" in has and "died_in_hospital" not in has
    connection.execute(sql_text("tables/stays.sql"), {"no_time_is_survival": survival})
    for name in extra:
        connection.execute(f"""
            ALTER TABLE stays ADD COLUMN "{name}" VARCHAR;
            ALTER TABLE source_stays ADD COLUMN "{name}" VARCHAR;
            UPDATE source_stays SET "{name}" = raw_stays."{name}"
            FROM raw_stays WHERE raw_stays.stay_id = source_stays.stay_id
        """)


def _extra_columns(connection: DuckDBPyConnection, stays: Stays) -> dict[str, str]:
    """Each extra column's name in the warehouse, and in the file."""
    extra = {re.sub(r"\W+", "_", written.strip().lower()): written for written in stays.extra}
    own = [column for table in ("stays", "source_stays") for column in connection.table(table).columns]
    for name in sorted(extra.keys() & {*own, *stays.usual, *RESERVED}):
        raise PaveError(f"[source.stays] extra: the pipeline has a column of its own named {name}.")
    return extra


def load_outcomes(connection: DuckDBPyConnection, source: Tables, name: str, task: OwnTask) -> None:
    path, table = task.locate(source.path), f"raw_outcomes_{name}"
    columns = columns_of(task, source.path, ["stay_id"])
    has = {column for column, names in columns.aliases.items() if names}
    if task.timed and "onset" not in has:
        raise PaveError(
            f"{path} has no column onset, which {name} needs. Give its name under [source.outcomes] columns, "
            f"or set {name} = {{ timed = false }} under [source.outcomes.tasks]."
        )
    if not has & {"onset", "outcome", "task"}:
        raise PaveError(f"{path} has no column outcome. Give its name under [source.outcomes] columns.")
    stage_file(connection, f"outcomes_{name}", path, replace(columns, filled=["stay_id", "task"]))
    if "task" in has:
        found = connection.sql(f"SELECT DISTINCT task FROM {table}").fetchall()
        names = {text: task_name(text) for (text,) in found}
        if not names:
            raise PaveError(f"{path} has no rows.")
        if name not in names.values():
            raise PaveError(f"{path} has no rows for {name}. {unknown('task', name, set(names.values()))}")
        others = [text for text in names if names[text] != name]
        connection.execute(f"DELETE FROM {table} WHERE task IN (SELECT unnest(?::VARCHAR[]))", [others])
    faults = {"truth(outcome) IS NULL AND NOT is_blank(outcome)": "its outcome is not 1 or 0, true or false"}
    _refuse_rows(connection, table, path, faults)
    _check_stay_ids(connection, table, path)
    # Without an outcome column, an onset or a bare row says that it happened.
    outcome = "truth(outcome)" if "outcome" in has else "onset IS NOT NULL" if "onset" in has else "true"
    connection.execute(f"""
        CREATE OR REPLACE TEMP TABLE listed AS
        SELECT rowid + 1 AS data_row, stay_id, {outcome} AS outcome, onset FROM {table}
    """)
    conflicts = connection.sql("""
        SELECT min(data_row), max(data_row) FROM listed GROUP BY stay_id
        HAVING count(DISTINCT outcome) > 1 ORDER BY ALL
    """).fetchall()
    if conflicts:
        raise PaveError(
            f"{path}: data rows {conflicts[0][0]:,} and {conflicts[0][1]:,} have the same stay_id but different "
            f"outcomes. Conflicting duplicate ids: {len(conflicts):,}."
        )
    lists_negatives = bool(connection.sql("FROM listed WHERE NOT outcome LIMIT 1").fetchall())
    unlisted = task.unlisted or ("unknown" if lists_negatives else "negative")
    settings = {"timed": task.timed, "unlisted_are_free": unlisted == "negative"}
    connection.execute(sql_text("tables/outcomes.sql"), settings)
    connection.execute("INSERT INTO outcomes SELECT stay_id, ?, outcome, onset FROM judged_outcomes", [name])
    [(used, late)] = connection.sql("""
        SELECT count(*), count(*) FILTER (is_late) FROM judged_outcomes SEMI JOIN listed USING (stay_id)
    """).fetchall()
    connection.execute("UPDATE source_tables SET rows_used = ? WHERE name = ?", [used, f"outcomes_{name}"])
    if late:
        console.print(
            f"{path}: {late:,} onsets of {name} are over 2 h after ICU exit, so those outcomes are unknown. "
            "To keep them, for landmark cohorts only, set timed = false for the task."
        )


def task_name(text: str) -> str:
    """A task's name in a file, as a cohort key can hold it."""
    letters = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    name = re.sub(r"[^a-z0-9]+", "_", letters.lower()).strip("_")
    return (name if name[:1].isalpha() else f"task_{name}")[:64]


def _refuse_rows(connection: DuckDBPyConnection, table: str, path: Path, faults: dict[str, str]) -> None:
    for condition, cause in faults.items():
        [(row,)] = connection.sql(f"SELECT min(rowid) + 1 FROM {table} WHERE {condition}").fetchall()
        if row:
            raise PaveError(f"{path}, data row {row:,}: {cause}.")


def _check_stay_ids(connection: DuckDBPyConnection, table: str, path: Path) -> None:
    [(rows, strays, first_respelled)] = connection.sql(f"""
        WITH strays AS (
            SELECT stay_id, count(*) AS rows, min({table}.rowid) + 1 AS data_row
            FROM {table} ANTI JOIN source_stays USING (stay_id) GROUP BY stay_id
        )
        SELECT (SELECT count(*) FROM {table}), coalesce(sum(rows), 0),
            min(data_row) FILTER (as_number(stay_id) IN (SELECT as_number(stay_id) FROM source_stays))
        FROM strays
    """).fetchall()
    if first_respelled:
        raise PaveError(
            f"{path}, data row {first_respelled:,}: its stay_id differs from one among the stays only in leading "
            "zeros, letter case or a final .0. Ids are text: export them alike in every file."
        )
    if strays and strays == rows:
        raise PaveError(f"{path}: none of its stay ids is among the stays.")
    if strays:
        console.print(f"{path}: left out {strays:,} of {rows:,} rows, whose stay_id is not among the stays.")
