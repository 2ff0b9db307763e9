"""Read MIMIC-III's files into the staging tables of sql/warehouse/staging.sql."""

from pathlib import Path

import pyarrow as pa
from duckdb import DuckDBPyConnection
from pyarrow import csv

from pipelines.concepts import Concept
from pipelines.errors import PaveError
from pipelines.resources import sql_path, sql_text
from pipelines.sources.cells import Kind
from pipelines.sources.delimited import Columns
from pipelines.sources.staging import stage_file
from pipelines.sources.text_layout import open_bytes, read_header

KEYS = {"PATIENTS": "subject_id", "ADMISSIONS": "hadm_id", "ICUSTAYS": "icustay_id"}


def load_mimic3(connection: DuckDBPyConnection, files: dict[str, Path], concepts: list[Concept]) -> None:
    items = csv.read_csv(sql_path("mimic_items.csv"))
    connection.register("mimic_items", items)
    connection.register("infection_terms", csv.read_csv(sql_path("infection_terms.csv")))
    tables = _columns(concepts, items)
    # A missing column in the last file should not wait for the others to load.
    for name, path in files.items():
        with open_bytes(path) as (stream, _):
            read_header(stream, path, tables[name].kinds)
    for name, path in files.items():
        stage_file(connection, name, path, tables[name], KEYS.get(name))
        if name == "ICUSTAYS":
            _check_references(connection, files)
    connection.execute(sql_text("mimic3/stays.sql"))
    connection.execute(sql_text("mimic3/measurements.sql"))
    connection.execute(sql_text("mimic3/code_status.sql"))
    connection.execute(sql_text("mimic3/infection.sql"))


def _columns(concepts: list[Concept], items: pa.Table) -> dict[str, Columns]:
    def having_role(role: str) -> list[int]:
        return [item["itemid"] for item in items.to_pylist() if item["role"] == role]

    chart_items = [item for concept in concepts for item in concept.chart_items] + having_role("code_status")
    lab_items = [item for concept in concepts for item in concept.lab_items] + having_role("specimen")
    admission: dict[str, Kind] = {"subject_id": "integer", "hadm_id": "integer"}
    measurement: dict[str, Kind] = {
        "subject_id": "integer",
        "itemid": "integer",
        "charttime": "time",
        "value": "text",
        "valuenum": "number",
    }
    return {
        "PATIENTS": Columns(
            {"subject_id": "integer", "gender": "text", "dob": "time"}, filled=["subject_id"]
        ),
        "ADMISSIONS": Columns(
            admission
            | {
                "dischtime": "time",
                "deathtime": "time",
                "diagnosis": "text",
                "hospital_expire_flag": "integer",
            },
            filled=admission,
        ),
        "ICUSTAYS": Columns(
            admission | {"icustay_id": "integer", "dbsource": "text", "intime": "time", "outtime": "time"},
            filled=[*admission, "icustay_id", "intime"],
        ),
        "PRESCRIPTIONS": Columns(
            {"hadm_id": "integer", "startdate": "time", "drug": "text", "route": "text"}
        ),
        "MICROBIOLOGYEVENTS": Columns(
            {"hadm_id": "integer", "chartdate": "time", "charttime": "time", "spec_type_desc": "text"}
        ),
        "INPUTEVENTS_MV": Columns(
            {"hadm_id": "integer", "starttime": "time", "itemid": "integer", "statusdescription": "text"},
            only=("itemid", having_role("antibacterial")),
        ),
        "LABEVENTS": Columns(measurement, only=("itemid", lab_items)),
        "CHARTEVENTS": Columns(measurement | {"error": "integer"}, only=("itemid", chart_items)),
    }


def _check_references(connection: DuckDBPyConnection, files: dict[str, Path]) -> None:
    for name, keys in ("PATIENTS", "subject_id"), ("ADMISSIONS", "subject_id, hadm_id"):
        query = f"SELECT count(*) FROM raw_icustays ANTI JOIN raw_{name} USING ({keys})"
        if orphans := connection.sql(query).fetchall()[0][0]:
            raise PaveError(
                f"{files[name]} has no row with the {keys} of {orphans:,} of the stays in "
                f"{files['ICUSTAYS'].name}. It is cut off, or the two files come from different extracts."
            )
