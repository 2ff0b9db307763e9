"""Read the 2012 and 2019 challenges into the staging tables of sql/warehouse/staging.sql."""

from pathlib import Path

import pyarrow as pa
from duckdb import DuckDBPyConnection
from pyarrow import csv

from pipelines.concepts import read_concepts
from pipelines.database import run_sql
from pipelines.errors import PaveError
from pipelines.resources import sql_path
from pipelines.sources.cells import Kind
from pipelines.sources.columns import Columns
from pipelines.sources.record_files import Record
from pipelines.sources.small_tables import read_small_tables
from pipelines.warehouse.variables import add_concepts

ROWS_2012 = Columns({"time": "text", "parameter": "text", "value": "number"}, filled=["time"])
OUTCOMES_2012 = Columns({"recordid": "integer", "in-hospital_death": "integer"}, filled=["recordid"])
FACTS_2019 = ("age", "gender", "unit1", "unit2", "hospadmtime", "iculos")
MAX_HOURS = 100_000


def load_2012(
    connection: DuckDBPyConnection, records: list[Record], sites: list[str], outcome_files: list[Path]
) -> None:
    paths = _declare(connection, records, sites)
    _stage(connection, "records", paths, ROWS_2012, ",")
    _stage(connection, "outcomes", outcome_files, OUTCOMES_2012, ",")
    connection.execute(r"""
        CREATE TEMP TABLE raw_records AS
        SELECT record, lower(trim(parameter)) AS parameter, value, CASE
            -- A spreadsheet saves 25:07 as 25:07:00.
            WHEN regexp_full_match(time, '\s*\d{1,5}:[0-5]\d(:00)?\s*')
                THEN split_part(time, ':', 1)::INTEGER * 60 + split_part(time, ':', 2)::INTEGER
        END AS minute
        FROM records_as_read
    """)
    _refuse(
        connection,
        paths,
        "raw_records WHERE minute IS NULL",
        "a Time is not hours and minutes, such as 07:30",
    )
    _refuse(
        connection,
        paths,
        "raw_records JOIN records USING (record) WHERE parameter = 'recordid' AND value != stay_id::BIGINT",
        "its RecordID is not the number in its name",
    )
    _refuse(
        connection,
        outcome_files,
        'outcomes_as_read WHERE "in-hospital_death" NOT IN (0, 1, -1)',
        "an In-hospital_death is neither 0 nor 1",
    )
    _refuse(
        connection,
        outcome_files,
        'outcomes_as_read QUALIFY count(DISTINCT "in-hospital_death") OVER (PARTITION BY recordid) > 1',
        "a RecordID is listed twice, with different outcomes",
    )
    connection.execute("""
        CREATE TEMP TABLE raw_outcomes AS
        SELECT recordid, bool_or(nullif("in-hospital_death", -1) = 1) AS died FROM outcomes_as_read GROUP BY recordid
    """)
    run_sql(connection, "physionet/2012.sql")


def load_2019(
    connection: DuckDBPyConnection, records: list[Record], sites: list[str], with_outcomes: bool
) -> None:
    paths = _declare(connection, records, sites)
    _stage(connection, "records", paths, columns_2019(with_outcomes), "|")
    no_label = "" if with_outcomes else ", NULL::DOUBLE AS sepsislabel"
    connection.execute(f"CREATE TEMP VIEW raw_records AS SELECT *{no_label} FROM records_as_read")
    _refuse(
        connection,
        paths,
        f"raw_records WHERE iculos NOT BETWEEN 0 AND {MAX_HOURS}",
        f"an ICULOS is not a number of hours from 0 to {MAX_HOURS:,}",
    )
    if with_outcomes:
        _refuse(
            connection,
            paths,
            "raw_records WHERE sepsislabel NOT IN (0, 1)",
            "a SepsisLabel is neither 0 nor 1",
        )
    run_sql(connection, "physionet/2019.sql")


def columns_2019(with_outcomes: bool) -> Columns:
    filled = ["iculos", "sepsislabel"] if with_outcomes else ["iculos"]
    measured = _names()["name_2019"].drop_null().to_pylist()
    kinds: dict[str, Kind] = dict.fromkeys([*measured, *FACTS_2019, *filled], "number")
    return Columns(kinds, filled=filled)


def _names() -> pa.Table:
    options = csv.ConvertOptions(null_values=[""], strings_can_be_null=True)
    return csv.read_csv(sql_path("physionet/names.csv"), convert_options=options)


def _declare(connection: DuckDBPyConnection, records: list[Record], sites: list[str]) -> list[Path]:
    add_concepts(connection, read_concepts(sql_path("physionet/concepts.csv")).values())
    run_sql(connection, "physionet/codes.sql")
    connection.register("physionet_names", _names())
    ids = [record.stay_id for record in records]
    connection.register("records", pa.table({"record": range(len(ids)), "stay_id": ids, "site": sites}))
    return [record.path for record in records]


def _stage(
    connection: DuckDBPyConnection, name: str, paths: list[Path], columns: Columns, separator: str
) -> None:
    table = read_small_tables(paths, columns, separator)
    connection.register(f"{name}_as_read", table)
    connection.execute("INSERT INTO source_tables VALUES ($1, $2, $2)", [name, table.num_rows])


def _refuse(connection: DuckDBPyConnection, paths: list[Path], bad_rows: str, cause: str) -> None:
    if bad := connection.sql(f"SELECT DISTINCT record FROM (FROM {bad_rows}) ORDER BY record").fetchall():
        others = f" Other files with this fault: {len(bad) - 1:,}." if len(bad) > 1 else ""
        raise PaveError(f"{paths[bad[0][0]]}: {cause}.{others}")
