"""Results that a staged table holds as text, such as 'GREATER THAN 1,000', read by the rules of number cells."""

from pathlib import Path

import polars as pl
from duckdb import DuckDBPyConnection

from pipelines.errors import BadRowError, PaveError
from pipelines.sources.cells import numbers_of
from pipelines.sources.numerals import split_numeral
from pipelines.sources.style import Style


def text_values(
    connection: DuckDBPyConnection, query: str, origin: Path, style: Style | None = None
) -> pl.DataFrame:
    """The `text`, `number`, `is_bound` and `rest` of those of the query's texts that start with a number.

    Without the `style` of a file, these texts themselves settle an ambiguous decimal mark.
    """
    text = connection.sql(f"SELECT DISTINCT text FROM ({query}) AS found (text) WHERE text IS NOT NULL").pl()[
        "text"
    ]
    parts = split_numeral(text).with_columns(text=text).filter(pl.col("rest").str.contains(r"^($|[\pL%*°/])"))
    parts = parts.filter(~pl.col("rest").str.contains(r"^/\s*\d")).sort("text")

    style = style or Style(texts=lambda *kinds: [parts["text"]])
    try:
        number = numbers_of(parts["numeral"], parts["text"], "value", style)
    except BadRowError as error:
        raise PaveError(f"{origin}: {error.cause}.") from None
    values = parts.select("text", "rest", number=number, is_bound=pl.col("bound").is_not_null())
    return values.drop_nulls("number")
