"""The outcomes that a hospital's tables record, into the warehouse's `outcomes`."""

import re
import unicodedata

from duckdb import DuckDBPyConnection

from pipelines.errors import PaveError, first_few, toml
from pipelines.progress import console
from pipelines.sources.recorded import record_outcomes
from pipelines.sources.staging import Staged
from pipelines.sources.tables import OwnTask, Tables
from pipelines.sources.tables_events import check_stay_ids
from pipelines.sources.tables_layout import Layout
from pipelines.sources.text_layout import plain_name

TASKS_HEADING = "[source.outcomes.tasks]"


def load_outcomes(connection: DuckDBPyConnection, source: Tables, name: str, layout: Layout) -> None:
    path, has, task = layout.path, layout.has.keys(), source.recorded_tasks()[name]
    if task.timed and "onset" not in has:
        raise PaveError(
            f"{path} has no column onset, which {name} needs. Give its name under [source.outcomes] columns, "
            f"or set {name} = {{ timed = false }} under {TASKS_HEADING}."
        )
    if not has & {"onset", "outcome", "task"}:
        raise PaveError(f"{path} has no column outcome. Give its name under [source.outcomes] columns.")
    staged = layout.stage(connection, f"outcomes_{name}", filled=["stay_id", "task"])
    if not staged.ends[-1]:
        raise PaveError(f"{path} has no rows.")
    if "task" in has:
        _keep_rows_of(connection, source, name, staged)
    faults = {"truth(outcome) IS NULL AND NOT is_blank(outcome)": "its outcome is not 1 or 0, true or false"}
    staged.refuse(connection, faults | layout.clock_faults())
    check_stay_ids(connection, staged)
    # Without an outcome column, an onset or a bare row says that it happened.
    outcome = "truth(outcome)" if "outcome" in has else "onset IS NOT NULL" if "onset" in has else "true"
    connection.execute(f"""
        CREATE OR REPLACE TEMP TABLE listed AS
        SELECT {staged.table}.rowid + 1 AS data_row, stay_id, {outcome} AS outcome,
            time_of(onset, origin, clock) AS onset_time, day_end_of(onset, origin, clock) AS day_end
        FROM {staged.table} JOIN stay_clocks USING (stay_id)
    """)
    unlisted = _unlisted_outcome(connection, name, task, staged, "outcome" in has)
    used = record_outcomes(connection, name, task.timed, unlisted == "negative", path)
    connection.execute("UPDATE source_tables SET rows_used = ? WHERE name = ?", [used, f"outcomes_{name}"])


def _unlisted_outcome(
    connection: DuckDBPyConnection, name: str, task: OwnTask, staged: Staged, states: bool
) -> str:
    """What a stay with no row is. The file `states` outcomes if it has a column for them."""
    conflicts = connection.sql("""
        SELECT min(data_row), max(data_row) FROM listed GROUP BY stay_id HAVING count(DISTINCT outcome) > 1 ORDER BY ALL
    """).fetchall()
    if conflicts:
        raise PaveError(
            f"{staged.places(*conflicts[0])} have the same stay_id but different outcomes. "
            f"Conflicting duplicate ids: {len(conflicts):,}."
        )
    [(negative, unlisted)] = connection.sql("""
        SELECT min(data_row) FILTER (NOT outcome), (SELECT count(*) FROM source_stays ANTI JOIN listed USING (stay_id))
        FROM listed
    """).fetchall()
    if task.unlisted or not negative or not unlisted:
        return task.unlisted or "negative"
    settle = f'set {name}.unlisted = "negative" or "unknown" under {TASKS_HEADING}'
    if not states:
        raise PaveError(
            f"{staged.place(negative)}: its onset is empty, while {unlisted:,} stays have no row at all. If it is "
            f"a case, give its onset or add a column outcome. If it is none, {settle}, for the stays with no row."
        )
    console.print(
        f"{staged.paths[0]} lists negative stays too, so {name} is unknown in the {unlisted:,} stays with no row. "
        f"To decide, {settle}."
    )
    return "unknown"


def _keep_rows_of(connection: DuckDBPyConnection, source: Tables, name: str, staged: Staged) -> None:
    found = [
        text for (text,) in connection.sql(f"SELECT DISTINCT task FROM {staged.table} ORDER BY 1").fetchall()
    ]
    texts_of = {other: _texts_of(other, task, found) for other, task in source.recorded_tasks().items()}
    own, path = texts_of[name], staged.paths[0]
    if not own:
        raise PaveError(
            f"{path} has no rows for {name}, only for {first_few(found)}. Under {TASKS_HEADING}, say which is meant, "
            f"as in {name} = {{ named = {toml(found[0])} }}."
        )
    if len(set(map(plain_name, own))) > 1:
        raise PaveError(
            f"{path}: {name} could stand for any of {first_few(own)}. Under {TASKS_HEADING}, give each a task of "
            f"its own, as in {name} = {{ named = {toml(own[0])} }}."
        )
    if name == next(iter(texts_of)) and (spare := set(found).difference(*texts_of.values())):
        console.print(
            f"{path}: passed over the rows of {first_few(spare)}, which {TASKS_HEADING} does not name."
        )
    connection.execute(f"DELETE FROM {staged.table} WHERE task NOT IN (SELECT unnest(?::VARCHAR[]))", [own])


def _texts_of(name: str, task: OwnTask, found: list[str]) -> list[str]:
    """Those that spell the task's name, or else those that come to it once they have lost letters and signs."""
    same = [text for text in found if plain_name(text) == plain_name(task.named or name)]
    return same if same or task.named else [text for text in found if task_name(text) == name]


def task_name(text: str) -> str:
    """A task's name in a file, as a cohort key can hold it."""
    letters = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    name = re.sub(r"[^a-z0-9]+", "_", letters.lower()).strip("_")
    return (name if name[:1].isalpha() else f"task_{name}")[:64]
