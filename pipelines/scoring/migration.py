"""Models of releases 0.1 kept no record of their inputs and patients. It is made from their cohort's files."""

from typing import Any

import polars as pl

from pave_model.files import read_document
from pipelines.cohorts.inputs import describe_inputs, summarise_streams
from pipelines.cohorts.patients import patients_of
from pipelines.database import connect, connect_in_memory
from pipelines.files import read_table
from pipelines.study import Study

# Those releases made a variable known a day later if all of its times were midnight.
DATED_VARIABLES = """
    CREATE TEMP VIEW dated_variables AS
    SELECT variable, NULL, 'time' FROM streams GROUP BY variable
    HAVING bool_and(time = date_trunc('day', time) AND available_time = time + INTERVAL 1 DAY)
"""


def from_cohort_files(study: Study, cohort: str) -> tuple[dict[str, Any], pl.DataFrame | None]:
    folder = study.cohort_folder(cohort)
    if not all((folder / name).exists() for name in ("samples.parquet", "events.parquet", "cohort.json")):
        return {}, None
    samples, description = read_table(folder / "samples.parquet"), read_document(folder / "cohort.json")
    has_warehouse = study.warehouse.exists()
    with connect(study.warehouse) if has_warehouse else connect_in_memory() as connection:
        connection.register("streams", read_table(folder / "events.parquet").to_arrow())
        connection.execute(DATED_VARIABLES)
        if not has_warehouse:  # Its patients are then told by their ids alone.
            connection.execute("CREATE TEMP VIEW events AS SELECT '' AS stay_id, * FROM streams LIMIT 0")
        summarise_streams(connection, samples)
        variables = description["variables"]
        return describe_inputs(connection, samples, variables), patients_of(
            connection, samples, variables
        ).drop("stay_id")
