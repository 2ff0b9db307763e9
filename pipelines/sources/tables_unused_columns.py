"""The columns that a `tables` source does not read, and whether passing over one could change the result."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from pipelines.errors import PaveError, first_few, toml
from pipelines.progress import console
from pipelines.sources.tables import Events, OutcomeTable, Stays, Tables
from pipelines.sources.tables_layout import Layout
from pipelines.sources.text_layout import plain_name
from pipelines.sources.units import is_unit

TIMES = (
    r"(?i)^(\w{3,9},? )?(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d\d|\d{4})\b"
    r"|\d\d?[-/. ]*[a-z]{3,9}[-/. ]*\d{4}|[a-z]{3,9} \d\d?,? \d{4}|\d\d?-[a-z]{3}-\d\d\b"
    r"|(19|20|21)\d\d(0\d|1[0-2])[0-3]\d[t ]\d\d|\d\d?:\d\d(:\d\d| ?[ap]m)|\d\d:\d\d$|-?\d+ days?,? \+?\d)"
)
ANSWERS = r"(?i)^([01]([.,]0+)?|true|false|t|f|yes|no|y|n|positive|negative|present|absent)$"
VERDICTS = (
    r"(?i)^([12]|case|control|dead|died|alive|survived|confirmed|excluded|ruled out|pos|neg|ja|nein|oui|non)$"
)
NUMBERS = r"^[<>=\s]*[-+]?[.,]?\d"
# What the plain name of a column suggests that it holds.
HINTS = {
    "row number": r"^$|^(unnamed:?\d*|index(level\d)?|row(id|number|num|nr)?)$",
    "time": r"(time|date|datum|zeit|stamp|offset|(ed|able)at|hours?|minutes?)$",
    "bookkeeping": r"export|extract|import|load|etl",
    "subject_id": r"^(patient(en)?|pat|subject|subj|person)(id|nr|no|num|number|nummer|key|code|hash)?$"
    r"|^(unique)?pt?id$|mrn|pseudonym|medicalrecord|nhsn",
    "available_time": r"avail|result|report|store|verif|valid|releas|enter|known",
    "outcome": r"outcome|label|value|status|result|confirmed|iscase|flag",
    "unit": r"unit|uom|einheit",
    "task": r"task|diagnos|event|type|categ|condition",
    "died_in_hospital": r"death|died|dead|deceased|expire|mortal|surviv|alive",
}


@dataclass(frozen=True)
class Unused:
    layout: Layout
    name: str
    doubt: str | None = None
    """Why it could change the result."""
    role: str | None = None
    """The column of the pipeline's that it could be."""
    is_likely: bool = False
    """Whether both its name and its cells speak for that role."""

    def question(self) -> str:
        table = self.layout.table
        use = f"columns.{self.role} = {toml(self.name)}, or else " if self.role else ""
        if self.layout.is_wide and not self.role:
            use = f"ignore = {toml([self.name])}, or else map it under [source.variables] to make it an input"
        else:
            use += f"ignore = {toml([*table.ignore, self.name])}"
        problem = f"{self.layout.path}: column {self.name} is not used, but {self.doubt}."
        return f"{problem} Under {table.heading}, set {use}."


def hints(name: str, what: str) -> bool:
    return bool(re.search(HINTS[what], plain_name(name)))


def mostly(cells: pl.Series, pattern: str, share: float = 0.5) -> bool:
    return len(cells) > 0 and cells.str.contains(pattern).sum() >= share * len(cells)


def unused_columns(source: Tables, layout: Layout, stays: Layout) -> Iterator[Unused]:
    variables = wide_variables(source, layout)
    for name, cells in layout.samples.items():
        if name not in variables and name not in variables.values():
            yield _judge(source, layout, stays, name, cells) if len(cells) else Unused(layout, name)


def require_decisions(source: Tables, layouts: list[Layout]) -> None:
    """Stop at the columns that could change the result, and mention the others. The stays come first."""
    unused = [column for layout in layouts for column in unused_columns(source, layout, layouts[0])]
    if questions := dict.fromkeys(column.question() for column in unused if column.doubt):
        raise PaveError("\n".join(list(questions)[:10]))
    for path in dict.fromkeys(column.layout.path for column in unused if column.name):
        names = {column.name for column in unused if column.layout.path == path and column.name}
        console.print(f"{path}: passed over the columns {first_few(names, 30)}.")


def _judge(source: Tables, layout: Layout, stays: Layout, name: str, cells: pl.Series) -> Unused:
    table, lacks = layout.table, layout.table.usual.keys() - layout.has.keys() - layout.table.columns.keys()

    def could_be(role: str, doubt: str, is_likely: bool) -> Unused:
        return Unused(layout, name, doubt, role if role in lacks else None, is_likely)

    if mostly(cells, TIMES) or _counts_time(layout, name, cells):
        if hints(name, "bookkeeping"):
            return Unused(layout, name, "it holds times")
        if isinstance(table, Events):
            return could_be("available_time", "it holds times", hints(name, "available_time"))
        if isinstance(table, OutcomeTable):
            return could_be("onset", "it holds times", True)
        is_death = hints(name, "died_in_hospital") or plain_name(name) == "dod"
        return could_be("death_time" if is_death else "", "it holds times", False)
    is_id = hints(name, "subject_id") or (isinstance(table, Stays) and _look_like_ids(cells))
    if is_id and not hints(name, "row number") and "subject_id" not in {*stays.has, *stays.table.columns}:
        doubt = f"it could be the patient's id, which {stays.path.name} lacks"
        return could_be("subject_id", doubt, hints(name, "subject_id"))
    are_answers = mostly(cells, ANSWERS, 1)
    if isinstance(table, OutcomeTable):
        tasks = {plain_name(task.named or name) for name, task in source.outcomes.tasks.items()}
        if (
            "task" in lacks
            and (hints(name, "task") or tasks & set(map(plain_name, cells.unique())))
            and not are_answers
        ):
            return could_be("task", "it could say which outcome a row is", False)
        is_named = hints(name, "outcome") or plain_name(name) in tasks
        if "outcome" in lacks and (are_answers or is_named or mostly(cells, VERDICTS)):
            return could_be("outcome", "it could be the outcome", are_answers and is_named)
    if isinstance(table, Stays) and source.with_outcomes and "died_in_hospital" in lacks:
        judges_deaths = any(task.rule != "recorded" for task in source.outcomes.tasks.values())
        if judges_deaths and hints(name, "died_in_hospital"):
            return could_be("died_in_hospital", "it could say who died", False)
    if isinstance(table, Events) and "unit" in lacks and _hold_units(name, cells):
        return could_be("unit", "it holds units", True)
    if layout.is_wide and _names_an_outcome(source, name):
        return Unused(layout, name, "it could be the outcome")
    return Unused(layout, name)


def _counts_time(layout: Layout, name: str, cells: pl.Series) -> bool:
    """Whether numbers under a name such as 'result time' can be offsets, or dates as a computer counts them."""
    can_be_offsets = layout.table.time_unit is not None or plain_name(name).endswith("offset")
    return hints(name, "time") and mostly(cells, r"^-?[\d.,]+$" if can_be_offsets else r"^\d{5}[\d.,]*$", 1)


def _hold_units(name: str, cells: pl.Series) -> bool:
    """H, L and F are flags or genders more often than hours, litres and Fahrenheit."""
    units = [cell for cell in cells if is_unit(cell) and (len(cell) > 1 or hints(name, "unit"))]
    return 2 * len(units) >= len(cells)


def _look_like_ids(cells: pl.Series) -> bool:
    are_codes = mostly(cells, r"^([\w-]*\pL[\w-]*\d[\w-]*|\d[\w-]*\pL[\w-]*|\d[\d-]{3,})$", 0.9)
    is_count = mostly(cells, r"^\d{1,3}$", 1) and bool((cells.cast(int) <= len(cells)).all())
    return (are_codes or is_count) and 2 * cells.n_unique() >= len(cells)


def _names_an_outcome(source: Tables, name: str) -> bool:
    is_task = plain_name(name) in map(plain_name, source.outcomes.tasks)
    return is_task or hints(name, "died_in_hospital") or bool(re.search("outcome|label$", plain_name(name)))


def wide_variables(source: Tables, layout: Layout) -> dict[str, str | None]:
    """The columns of a wide table that are variables, each with the column of its units if it has one."""
    if not layout.is_wide:
        return {}
    mapped = {plain_name(name) for name in source.variables}
    of_stays = {plain_name(name) for names in Stays.usual.values() for name in names}
    by_plain_name = {plain_name(name): name for name in layout.samples}
    units = {
        name: next(
            filter(
                None, (by_plain_name.get(plain_name(f"{name} {end}")) for end in ("unit", "units", "uom"))
            ),
            None,
        )
        for name in layout.samples
    }

    def is_variable(name: str, cells: pl.Series) -> bool:
        is_id = hints(name, "row number") or hints(name, "subject_id") or re.search(r"[\W_]id$", name.lower())
        is_time = mostly(cells, TIMES) or plain_name(name).endswith("offset")
        holds_values = not len(cells) or cells.str.contains(f"{NUMBERS}|{ANSWERS}").any()
        return holds_values and not (
            is_id or is_time or plain_name(name) in of_stays or _names_an_outcome(source, name)
        )

    return {
        name: units[name]
        for name, cells in layout.samples.items()
        if plain_name(name) in mapped or (name not in units.values() and is_variable(name, cells))
    }
