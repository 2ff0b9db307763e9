"""Values that hold more than a number: '120/80' is two measurements, and '38.4 C' states its unit."""

import polars as pl
from duckdb import DuckDBPyConnection

from pipelines.database import run_sql
from pipelines.errors import PaveError, toml
from pipelines.sources.cells import LAB_FLAGS
from pipelines.sources.event_names import Namer
from pipelines.sources.numerals import split_numeral

_PART = r"\d{1,3}(?:[.,]\d\d?)?"
PRESSURES = (
    rf"(?i)^(?<systolic_bp>{_PART})\s*/\s*(?<diastolic_bp>{_PART})"
    rf"\s*(?:[(/]\s*(?<mean_bp>{_PART})\s*\)?)?\s*(?<unit>mm ?hg|kpa)?$"
)
BOOKKEEPERS_MINUS = r"^(\(\d[\d.,]*\)|\d[\d.,]*-)$"


def split_texts(connection: DuckDBPyConnection, namer: Namer, origin: str) -> dict[str, tuple[str, str]]:
    """Create the view `split_events`. Returns, for each part's name, the name that it came from and its variable."""
    texts = connection.sql("""
        SELECT DISTINCT variable AS written, value.text, value.number IS NOT NULL AS has_number
        FROM long_events WHERE value.text IS NOT NULL
    """).pl()
    for name, text, _ in texts.filter(pl.col("text").str.contains(BOOKKEEPERS_MINUS)).sort(pl.all()).rows():
        # No built-in variable can be negative. For the others, dropping these would keep one side of zero.
        if (variable := namer.variable(name)) and variable not in namer.known.values():
            raise PaveError(
                f"{origin}: {name} has the value {text!r}, which may or may not be negative. Save negative numbers "
                f'with a minus in front, or leave the name out under [source.variables]: {toml(name)} = "".'
            )
    readings = texts.filter("has_number")
    bound, _, rest = split_numeral(readings["text"])
    readings = readings.select(
        "written",
        "text",
        name="written",
        unit=rest.set(rest.is_in(LAB_FLAGS), None),
        is_bound=bound.is_not_null(),
    ).filter(~pl.col("is_bound") | pl.col("unit").is_not_null())
    names = [name for name in texts["written"].unique() if namer.is_blood_pressure(name)]
    pressures = (
        texts.filter(pl.col("written").is_in(names))
        .select("written", "text", pl.col("text").str.extract_groups(PRESSURES).struct.unnest())
        .unpivot(index=["written", "text", "unit"], value_name="number")
        .drop_nulls("number")
        .with_columns(
            pl.col("number").str.replace(",", ".").cast(float),
            name=pl.format("{} ({})", "written", "variable"),
            is_bound=False,
        )
    )
    parts = pl.concat([readings, pressures.drop("variable")], how="diagonal")
    if parts.is_empty():
        connection.execute("CREATE TEMP VIEW split_events AS FROM long_events")
    else:
        connection.register("text_parts", parts.to_arrow())
        run_sql(connection, "tables/split_events.sql")
    return {
        name: (written, variable)
        for name, written, variable in pressures["name", "written", "variable"].unique().rows()
    }
