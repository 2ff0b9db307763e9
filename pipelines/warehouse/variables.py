"""The variables of a warehouse that is being built."""

from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa
from duckdb import DuckDBPyConnection

from pipelines.concepts import Concept
from pipelines.errors import PaveError

MAX_VARIABLES = 100_000


def add_concepts(connection: DuckDBPyConnection, concepts: Iterable[Concept]) -> None:
    add_variables(connection, pa.Table.from_pylist([concept.model_dump() for concept in concepts]))


def add_variables(connection: DuckDBPyConnection, declared: pa.Table) -> None:
    """Add to the staging table `concepts`. A variable that is already there, as a user's own is, stays as it is."""
    connection.register("declared", declared)
    connection.execute("""
        INSERT INTO concepts BY NAME
        SELECT (SELECT coalesce(max(variable_key), -1) FROM concepts) + row_number() OVER (ORDER BY variable)
            AS variable_key, *
        FROM declared
        ANTI JOIN concepts USING (variable)
    """)
    connection.unregister("declared")


def check_variable_count(count: int, origin: Path) -> None:
    if count > MAX_VARIABLES:
        raise PaveError(
            f"{origin} has over {MAX_VARIABLES:,} distinct variables, which is the limit. "
            "Check that the names of variables hold no ids, times or values."
        )
