"""The usual way into MIMIC-III: copy whole tables into DuckDB, then pivot vitals and labs.

`python -m benchmarks.whole_tables DATA DATABASE`. It cleans less than the warehouse does: no units, no medians,
no quality counts and no checks.
"""

import csv
import gzip
import sys
from pathlib import Path

import duckdb

from pipelines.resources import sql_path

TABLES = (
    "PATIENTS", "ADMISSIONS", "ICUSTAYS", "PRESCRIPTIONS", "MICROBIOLOGYEVENTS", "INPUTEVENTS_MV", "LABEVENTS",
    "CHARTEVENTS",
)  # fmt: skip


def column_type(name: str) -> str:
    if name.endswith(("time", "date")) or name.startswith(("dob", "dod")):
        return "TIMESTAMP"
    if name.endswith("id") or name in ("warning", "error"):
        return "INTEGER"
    return "DOUBLE" if name.endswith(("valuenum", "amount", "rate")) else "VARCHAR"


def pivot(table: str, key: str, items_column: str) -> str:
    with sql_path("concepts.csv").open() as file:
        concepts = [row for row in csv.DictReader(file) if row[items_column]]
    items = [", ".join(row[items_column].split()) for row in concepts]
    means = ", ".join(
        f"avg(CASE WHEN itemid IN ({own}) AND valuenum BETWEEN {row['plausible_low']} AND {row['plausible_high']} "
        f"THEN valuenum END) AS {row['variable']}"
        for row, own in zip(concepts, items, strict=True)
    )
    return f"""
        CREATE TABLE pivoted_{table} AS
        SELECT {key}, charttime, {means} FROM {table} WHERE itemid IN ({", ".join(items)})
        GROUP BY {key}, charttime ORDER BY {key}, charttime
    """


def copy_and_pivot(data: Path, database: Path) -> None:
    with duckdb.connect(database) as connection:
        for table in TABLES:
            path = data / f"{table}.csv.gz"
            with gzip.open(path, "rt") as file:
                names = file.readline().strip().lower().split(",")
            connection.execute(f"CREATE TABLE {table} ({', '.join(f'{n} {column_type(n)}' for n in names)})")
            connection.execute(
                f"""COPY {table} FROM ? (HEADER, DELIMITER ',', QUOTE '"', ESCAPE '"')""", [str(path)]
            )
        connection.execute(pivot("chartevents", "icustay_id", "chart_items"))
        connection.execute(pivot("labevents", "subject_id", "lab_items"))


if __name__ == "__main__":
    copy_and_pivot(Path(sys.argv[1]), Path(sys.argv[2]))
