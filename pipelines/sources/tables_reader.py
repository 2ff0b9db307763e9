"""Read a hospital's own tables into the staging tables of sql/warehouse/staging.sql."""

import re
from collections import Counter

from duckdb import DuckDBPyConnection

from pipelines.concepts import Concept
from pipelines.database import run_sql
from pipelines.errors import PaveError, first_few
from pipelines.progress import console
from pipelines.sources.long_events import load_events
from pipelines.sources.tables import DEATH_COLUMNS, Tables
from pipelines.sources.tables_events import stage_events
from pipelines.sources.tables_layout import Layout, layout_of
from pipelines.sources.tables_outcomes import load_outcomes
from pipelines.sources.tables_unused_columns import require_decisions
from pipelines.sources.tables_unused_files import require_file_decisions
from pipelines.sources.text_layout import plain_name
from pipelines.warehouse.needs import mark_not_recorded

# Names that the later steps give to columns of their own, beside those of the stays.
RESERVED = (
    "label",
    "outcome",
    "onset",
    "onset_latest",
    "fold",
    "row",
    "patient",
    "stratum",
    "elapsed",
    "value",
    "patient_key",
)


def load_tables(connection: DuckDBPyConnection, source: Tables, concepts: list[Concept]) -> None:
    # A fault in the header of the large file should not wait for the others to load.
    stays, *others = layouts = [layout_of(source, table) for table in source.read_tables()]
    require_file_decisions(source)
    require_decisions(source, layouts)
    for layout in (layout for layout in layouts if len(layout.headers) > 1):
        console.print(
            f"{layout.table.heading}: read {first_few((path.name for path in layout.headers), 5)} as one table."
        )
    events = others[: len(source.events)]
    load_stays(connection, source, stays)
    stage_events(connection, source, events, concepts)
    end_stays(connection, source, stays)
    for name, layout in zip(source.recorded_tasks(), others[len(events) :], strict=False):
        load_outcomes(connection, source, name, layout)
    load_events(
        connection, source, concepts, first_few((path for layout in events for path in layout.headers), 3)
    )
    connection.execute("CREATE TEMP VIEW measurements AS FROM long_measurements")


def load_stays(connection: DuckDBPyConnection, source: Tables, layout: Layout) -> None:
    """All that is known of the stays before their events are."""
    run_sql(connection, "tables/macros.sql")
    path, has = layout.path, layout.has.keys()
    if not has & {"age", "birth_date"}:
        raise PaveError(
            f"{path} has no column age or birth_date. Give its name under [source.stays] columns."
        )
    for name, task in source.outcomes.tasks.items() if source.with_outcomes else ():
        if (needs := DEATH_COLUMNS.get(task.rule)) and not has & needs:
            raise PaveError(f"{path} has no column {' or '.join(sorted(needs))}, which {name} needs.")
    extra = _extra_columns(connection, source, layout)
    staged = layout.stage(
        connection, "stays", extra, filled=["stay_id", "subject_id", "intime"], key="stay_id"
    )
    if not staged.ends[-1]:
        raise PaveError(f"{path} has no rows.")
    [(has_calendar,)] = connection.sql("SELECT bool_or(intime.is_elapsed IS false) FROM raw_stays").fetchall()
    # MIMIC-III's extracts give those over 89 an age of about 300.
    faults = {
        "age.number IS NULL AND age.text IS NOT NULL": "its age is not a number",
        "age.number NOT BETWEEN 0 AND 120 AND age.number NOT BETWEEN 299 AND 320": "its age is not in years",
        r"regexp_matches(age.text, '\d\s*[a-zA-Z]')": "its age is not in years",
        "truth(died_in_hospital) IS NULL AND NOT is_blank(died_in_hospital)": "died_in_hospital is not 1 or 0",
    }
    if not has_calendar:
        mark_not_recorded(connection, "calendar", f"{path.name} has no dates of entry.")
        faults["age.number IS NULL AND birth_date IS NOT NULL"] = (
            "a birth date gives no age without a date of entry"
        )
    if dated := connection.sql("SELECT count(*) FROM raw_stays WHERE intime.is_dated").fetchall()[0][0]:
        console.print(
            f"{path}: {dated:,} stays have only a date of entry. Their hours count from the start of that day."
        )
    run_sql(connection, "tables/clocks.sql", has_calendar=has_calendar)
    staged.refuse(connection, faults | layout.clock_faults())
    run_sql(
        connection,
        "tables/stays.sql",
        no_time_is_survival="death_time" in has and "died_in_hospital" not in has,
    )
    [(times, answers, deaths)] = connection.sql(
        "SELECT count(death_time), count(truth(died_in_hospital)), count_if(truth(died_in_hospital)) FROM raw_stays"
    ).fetchall()
    if not times and (deaths or not answers):
        mark_not_recorded(
            connection, "death times" if answers else "deaths", f"{path.name} gives no time of death."
        )
    for name in extra:
        quoted = '"' + name.replace('"', '""') + '"'
        connection.execute(f"""
            ALTER TABLE stays ADD COLUMN {quoted} VARCHAR;
            ALTER TABLE source_stays ADD COLUMN {quoted} VARCHAR;
            UPDATE source_stays SET {quoted} = raw_stays.{quoted}
            FROM raw_stays WHERE raw_stays.stay_id = source_stays.stay_id
        """)


def end_stays(connection: DuckDBPyConnection, source: Tables, layout: Layout) -> None:
    """Settle the ends that only the events can tell, from the view `row_times`."""
    if source.stays.columns.get("outtime") == "":
        reason = (
            f"{layout.path.name} has no outtime, so a death in the ICU cannot be told from one on the ward."
        )
        mark_not_recorded(connection, "ICU exit", reason)
        run_sql(connection, "tables/record_ends.sql")
    run_sql(connection, "tables/dated_ends.sql")


def _extra_columns(connection: DuckDBPyConnection, source: Tables, layout: Layout) -> dict[str, str]:
    """Each extra column's name in the warehouse, and in the file. Names that would merge keep their signs."""
    wanted = dict.fromkeys(source.stays.extra)
    for path, header in layout.headers.items() if source.with_outcomes else ():
        found = {plain_name(name) for name in (*header.others.values(), *header.written.values())}
        for name in (name for name in wanted if plain_name(name) not in found):
            raise PaveError(f"{path} has no column {name}, which [source.stays] extra names.")
    short = {name: re.sub(r"\W+", "_", name.strip().lower()) for name in wanted}
    uses = Counter(short.values())
    extra = {short[name] if uses[short[name]] == 1 else name.strip().lower(): name for name in wanted}
    own = [column for table in ("stays", "source_stays") for column in connection.table(table).columns]
    for name in sorted(extra.keys() & {*own, *source.stays.usual, *RESERVED}):
        raise PaveError(f"[source.stays] extra: the pipeline has a column of its own named {name}.")
    return extra
