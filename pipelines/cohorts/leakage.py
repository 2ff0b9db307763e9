"""Refusing a cohort whose label can be read off one of its inputs."""

from collections.abc import Collection

from duckdb import DuckDBPyConnection

from pipelines.errors import RefusedError, first_few, toml
from pipelines.resources import sql_text

FEWEST_CASES = 10
NEARLY_ALL = 0.9


def refuse_give_aways(connection: DuckDBPyConnection, cohort: str, fair: Collection[str]) -> None:
    """Judges the events that `summarise_streams` has summed up, and never a variable's name."""
    limits = {"fewest": FEWEST_CASES, "nearly": NEARLY_ALL}
    rows = connection.sql(sql_text("cohorts/give_aways.sql"), params=limits).fetchall()
    found = {
        variable: f"{variable} is in {in_cases:,} of {cases:,} cases and {in_controls:,} of {controls:,} controls"
        for variable, in_cases, cases, in_controls, controls in rows
        if variable not in fair
    }
    if found:
        names = toml(list(found)[:20])
        raise RefusedError(
            f"An input gives the label of {cohort} away: {first_few(found.values())}. Under [inputs] in pave.toml, "
            f"set leave_out = {names}, or fair = {names} if it really is known ahead of the outcome."
        )
