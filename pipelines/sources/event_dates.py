"""Which names are stamped with a date alone, although their cells say 00:00:00."""

from collections import Counter

import polars as pl
from duckdb import DuckDBPyConnection

from pipelines.errors import first_few
from pipelines.progress import console
from pipelines.sources.event_variables import Variable
from pipelines.sources.mapped import MappedSource

NEARLY_ALL = 0.8
COUNTS = {"time": ("times", "midnights"), "available_time": ("available_times", "available_midnights")}


def decide_dates(
    connection: DuckDBPyConnection, source: MappedSource, variables: list[Variable], origin: str
) -> None:
    """Fill `dated_variables`, and create `dated_names` (written, time, available_time) for these files' rows.

    Scores rest on the model's own decisions, so that a stay scores the same alone and in company.
    """
    learnt, decided, overruled = source.learnt, set(), set()
    names: dict[str, dict[str, bool]] = {}
    for variable in variables:
        for column, (all_rows, at_midnight) in COUNTS.items():
            rows, midnights = Counter[str](), Counter[str]()
            for each, _ in variable.rows:
                rows[each.seen.written] += getattr(each.seen, all_rows)
                midnights[each.seen.written] += getattr(each.seen, at_midnight)
            dated = {name for name in +rows if midnights[name] >= NEARLY_ALL * rows[name]}
            if learnt and variable.name in learnt.units:
                kept = {
                    n
                    for n in rows
                    if learnt.dated & {(variable.name, key, column) for key in (n.casefold(), None)}
                }
                overruled |= {name for name in dated - kept if rows[name] >= 10 and not source.with_outcomes}
                dated = kept | dated if source.with_outcomes else kept
            is_whole = dated and dated >= set(+rows)
            decided |= {(variable.name, None if is_whole else name.casefold(), column) for name in dated}
            for name in dated:
                names.setdefault(name, dict.fromkeys(COUNTS, False))[column] = True
    schema = {"written": pl.String, **dict.fromkeys(COUNTS, pl.Boolean)}
    connection.register(
        "dated_names", pl.DataFrame([{"written": n, **of} for n, of in names.items()], schema).to_arrow()
    )
    connection.register(
        "decided", pl.DataFrame(list(decided), dict.fromkeys("abc", pl.String), orient="row").to_arrow()
    )
    connection.execute("INSERT INTO dated_variables FROM decided ORDER BY ALL")
    if names and not learnt:
        console.print(
            f"{origin}: {first_few(names, 5)}: stamped with a date alone, so known when that day ends."
        )
    if overruled:
        console.print(
            f"{origin}: nearly all rows of {first_few(overruled)} are at midnight, and count from then, "
            "as in training. If those are dates, write them without a time of day."
        )
