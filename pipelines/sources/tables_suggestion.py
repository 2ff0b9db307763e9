"""What `pave init` writes for a hospital's own tables: their files, columns and tasks, and cohorts that they serve."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from duckdb import DuckDBPyConnection

from pipelines.concepts import load_concepts
from pipelines.database import connect_in_memory, run_sql
from pipelines.errors import PaveError, first_few
from pipelines.resources import sql_text
from pipelines.sources.base import Suggestion
from pipelines.sources.columns import Columns
from pipelines.sources.files import TABLE_ENDINGS, files_under, not_found
from pipelines.sources.staging import blocks_of, header_of
from pipelines.sources.tables import DEATH_COLUMNS, Events, OutcomeTable, Stays, Table, Tables
from pipelines.sources.tables_events import stage_events
from pipelines.sources.tables_layout import layout_of
from pipelines.sources.tables_outcomes import load_outcomes, task_name
from pipelines.sources.tables_reader import end_stays, load_stays
from pipelines.sources.tables_template import settings_text
from pipelines.sources.tables_unused_columns import unused_columns
from pipelines.sources.tables_unused_files import PART, doubts_about, question
from pipelines.sources.text_layout import plain_name

MAX_TASKS = 50
MAX_COHORTS = 4
ENOUGH_SETS = 20


def suggest(source: Tables) -> Suggestion:
    """A fault in the files is no reason to write nothing: pave.toml is where most of them are settled."""
    if not files_under(source.path, TABLE_ENDINGS):
        raise not_found(source.path, "CSV, Excel or Parquet files")
    draft, cohorts = _Draft(source), []
    with connect_in_memory() as connection, source.spelling().in_force():
        run_sql(connection, "warehouse/tables.sql", "warehouse/staging.sql", "tables/macros.sql")
        try:
            draft.find_files()
            draft.find_tasks(connection)
            draft.decide_on_the_rest()
            cohorts = _cohorts(connection, draft.source)
        except PaveError as error:
            draft.problems.append(str(error))
    cohorts = cohorts or draft.source.default_cohorts()
    problem = "\n".join(draft.problems) or None
    return Suggestion(cohorts[:MAX_COHORTS], settings_text(draft.settings), problem, draft.notes)


@dataclass
class _Draft:
    bare: Tables
    settings: dict[str, Any] = field(
        default_factory=lambda: {"stays": {}, "events": {}, "outcomes": {"tasks": {}}}
    )
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    @property
    def source(self) -> Tables:
        return Tables(kind=self.bare.kind, path=self.bare.path, **self.settings)

    def table(self, name: str) -> Table:
        return self.source.events[0] if name == "events" else getattr(self.source, name)

    def has_file(self, name: str) -> bool:
        return any(table.name == name for tables in self.source.tables_by_file().values() for table in tables)

    def map(self, table: str, role: str, column: str) -> None:
        self.settings[table].setdefault("columns", {})[role] = column

    def find_files(self) -> None:
        """A table that is not under its usual name is the one other file with its columns."""
        marks = ((Stays, {"gender"}), (OutcomeTable, {"outcome", "onset"}), (Events, {"time"}))
        for kind, telling in ((kind, telling) for kind, telling in marks if not self.has_file(kind.name)):
            fitting = [path for path in self.source.undecided_files() if _has(path, kind, telling)]
            if len(fitting) == 1:
                self.settings[kind.name]["file"] = fitting[0].relative_to(self.bare.path).as_posix()
                self.notes.append(f"Took {fitting[0]} for the {kind.name}.")
        stays, events = (self.source.locate(self.table(name))[0] for name in ("stays", "events"))
        if not _has(stays, Stays, {"intime"}) and _counts_from_entry(events):
            for column in (column for column in ("intime", "outtime") if not _has(stays, Stays, {column})):
                self.map("stays", column, "")

    def find_tasks(self, connection: DuckDBPyConnection) -> None:
        tasks = self.settings["outcomes"]["tasks"]
        if self.has_file("outcomes"):
            self.map_likely_columns("outcomes")
            tasks |= self.recorded_tasks(connection)
        has = layout_of(self.source, self.source.stays).has
        tasks |= {
            rule: {"rule": rule}
            for rule, needs in DEATH_COLUMNS.items()
            if needs & has.keys() and rule not in tasks
        }

    def recorded_tasks(self, connection: DuckDBPyConnection) -> dict[str, dict[str, Any]]:
        layout = layout_of(self.source, self.source.outcomes)
        layout.as_text().stage(connection, "listing")
        [(words, answers)] = connection.sql(
            "SELECT count(*) FILTER (NOT is_blank(outcome)), count(truth(outcome)) FROM raw_listing"
        ).fetchall()
        # A column named outcome often holds the outcome's name.
        holds_names = words and not answers and "task" not in layout.has
        if holds_names:
            self.map("outcomes", "task", layout.has["outcome"])
        found = connection.sql(f"""
            SELECT coalesce({"outcome" if holds_names else "task"}, 'outcome'), bool_or(NOT is_blank(onset))
            FROM raw_listing GROUP BY 1 ORDER BY count(*) DESC, 1
        """).fetchall()
        if len(found) > MAX_TASKS:
            raise PaveError(
                f"The outcomes name {len(found):,} tasks. List yours under [source.outcomes.tasks]."
            )
        return _named_tasks(found)

    def map_likely_columns(self, name: str) -> None:
        source = self.source
        stays = layout_of(source, source.stays)
        unused = [
            each for each in unused_columns(source, layout_of(source, self.table(name)), stays) if each.role
        ]
        claims = Counter(each.role for each in unused if each.is_likely)
        for each in (each for each in unused if each.is_likely and claims[each.role] == 1):
            self.map(name, str(each.role), each.name)
            self.notes.append(
                f"{each.layout.path}: took column {each.name} for {each.role}. Check that it is."
            )

    def decide_on_the_rest(self) -> None:
        """What could be a column or a part that the pipeline needs is left for the user. The rest is ignored."""
        for name in filter(self.has_file, self.bare.tables):
            self.map_likely_columns(name)
            source = self.source
            layout = layout_of(source, self.table(name))
            unused = [
                each for each in unused_columns(source, layout, layout_of(source, source.stays)) if each.name
            ]
            ignored = [each.name for each in unused if not each.role]
            self.problems += [each.question() for each in unused if each.role]
            self.settings[name] |= {"ignore": ignored} if ignored else {}
            if ignored:
                self.notes.append(
                    f"{layout.path}: the columns {first_few(ignored, 30)} are listed as ignored."
                )
        source, ignored = self.source, []
        undecided = source.undecided_files()
        doubts = doubts_about(source, undecided)
        for path in undecided:
            doubt = doubts.get(path, "")
            if doubt.startswith(PART.format("")):
                self.problems.append(question(path, doubt, source))
            else:
                ignored.append(path.relative_to(source.path).as_posix())
        if ignored:
            self.settings["ignore"] = ignored
            self.notes.append(f"{source.path}: the files {first_few(ignored, 30)} are listed as ignored.")


def _has(path: Path, kind: type[Table], one_of: set[str]) -> bool:
    """Under their usual names. A column called time is an onset only where nothing else can be."""
    aliases = {
        name: [n for n in usual if (name, n) != ("onset", "time")] for name, usual in kind.usual.items()
    }
    columns = Columns(dict.fromkeys(aliases, "text"), optional=aliases.keys() - {"stay_id"}, aliases=aliases)
    with suppress(PaveError):
        return bool(one_of & header_of(path, columns).written.keys())
    return False


def _counts_from_entry(events: Path) -> bool:
    with suppress(PaveError):
        for block, _ in blocks_of(events, Columns({"time": "moment"}, aliases=Events.usual)):
            return all(cell["is_elapsed"] for cell in block["time"].drop_null()[:100].to_pylist())
    return False


def _named_tasks(found: list[tuple[str, bool]]) -> dict[str, dict[str, Any]]:
    """Each gets a name that a cohort key can hold, and says what the file calls it where that name does not."""
    tasks: dict[str, dict[str, Any]] = {}
    texts = {plain_name(text): text for text, _ in reversed(found)}
    for plain in dict.fromkeys(plain_name(text) for text, _ in found):
        text = texts[plain]
        signed = re.sub(r"[-\u2212](?!\w)", " minus ", text).replace("+", " plus ")
        name = stem = task_name(signed).rstrip("_")[:60]
        for number in range(1, MAX_TASKS + 1):
            if name not in (*tasks, "task"):
                break
            name = f"{stem}_{number}"
        tasks[name] = {"timed": any(timed for other, timed in found if plain_name(other) == plain)}
        tasks[name] |= {} if plain_name(name) == plain else {"named": text}
    return tasks


def _cohorts(connection: DuckDBPyConnection, source: Tables) -> list[str]:
    """For each task a matched cohort if enough cases have controls, else a landmark that keeps most cases."""
    stays = layout_of(source, source.stays)
    load_stays(connection, source, stays)
    # The events are read only where the stays' ends need them.
    if "outtime" in stays.has:
        connection.execute("CREATE TEMP TABLE row_times (patient_key BIGINT, time TIMESTAMP)")
    else:
        stage_events(connection, source, [layout_of(source, source.events[0])], load_concepts())
    end_stays(connection, source, stays)
    recorded, cohorts = source.recorded_tasks(), []
    for name in source.outcomes.tasks:
        if name in recorded:
            load_outcomes(connection, source, name, layout_of(source, recorded[name]))
        else:
            deaths = (
                "INSERT INTO outcomes SELECT stay_id, ?, died_in_hospital, death_time, NULL FROM source_stays"
            )
            connection.execute(deaths, [name])
        [(matched, *at_risk)] = connection.sql(sql_text("tables/reach.sql"), params={"task": name}).fetchall()
        if source.tasks()[name].timed and matched >= ENOUGH_SETS:
            cohorts.append(f"{name}-6h")
        elif at_risk[-1]:
            kept = zip((24, 12, 4), at_risk, strict=True)
            cohorts.append(f"{name}-at{next(hours for hours, cases in kept if 2 * cases >= at_risk[-1])}h")
    return cohorts
