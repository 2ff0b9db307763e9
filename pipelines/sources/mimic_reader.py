"""Read MIMIC's files into the staging tables of sql/warehouse/staging.sql."""

from pathlib import Path

import pyarrow as pa
from duckdb import DuckDBPyConnection
from pyarrow import csv

from pipelines.concepts import Concept
from pipelines.database import run_sql
from pipelines.errors import PaveError
from pipelines.resources import sql_path
from pipelines.sources.cells import Kind
from pipelines.sources.columns import Columns
from pipelines.sources.staging import header_of, stage_file

STAY_ID = {3: "icustay_id", 4: "stay_id"}
COMMON_FORM = {3: "mimic/release3.sql", 4: "mimic/release4.sql"}
STAGING = ("mimic/stays.sql", "mimic/measurements.sql", "mimic/code_status.sql", "mimic/infection.sql")

_ADMISSION: dict[str, Kind] = {"subject_id": "integer", "hadm_id": "integer"}
_MEASUREMENT: dict[str, Kind] = {
    "subject_id": "integer",
    "itemid": "integer",
    "charttime": "time",
    "value": "text",
    "valuenum": "number",
}
_DOSE: dict[str, Kind] = {
    "hadm_id": "integer",
    "starttime": "time",
    "itemid": "integer",
    "statusdescription": "text",
}
SHARED_COLUMNS: dict[str, dict[str, Kind]] = {
    "patients": {"subject_id": "integer", "gender": "text"},
    "admissions": _ADMISSION | {"dischtime": "time", "deathtime": "time", "hospital_expire_flag": "integer"},
    "icustays": _ADMISSION | {"intime": "time", "outtime": "time"},
    "prescriptions": {"hadm_id": "integer", "drug": "text", "route": "text"},
    "microbiologyevents": {
        "hadm_id": "integer",
        "chartdate": "time",
        "charttime": "time",
        "spec_type_desc": "text",
    },
    "labevents": _MEASUREMENT,
    "chartevents": _MEASUREMENT,
}
OWN_COLUMNS: dict[int, dict[str, dict[str, Kind]]] = {
    3: {
        "patients": {"dob": "time"},
        "admissions": {"diagnosis": "text"},
        "icustays": {"icustay_id": "integer", "dbsource": "text"},
        "prescriptions": {"startdate": "time"},
        "inputevents_mv": _DOSE,
        "chartevents": {"error": "integer"},
    },
    4: {
        "patients": {"anchor_age": "integer", "anchor_year": "integer"},
        "admissions": {"admittime": "time"},
        "icustays": {"stay_id": "integer"},
        "prescriptions": {"starttime": "time"},
        "microbiologyevents": {"subject_id": "integer", "test_name": "text"},
        "inputevents": _DOSE,
        "labevents": {"storetime": "time", "comments": "text"},
    },
}


def load_mimic(
    connection: DuckDBPyConnection, release: int, files: dict[str, Path], concepts: list[Concept]
) -> None:
    """A table that is not among `files` counts as empty."""
    items = csv.read_csv(sql_path("mimic_items.csv"))
    connection.register("mimic_items", items)
    connection.register("infection_terms", csv.read_csv(sql_path("infection_terms.csv")))
    tables = _columns(release, concepts, items)
    paths = {name.lower(): path for name, path in files.items()}
    # A missing column in the last file should not wait for the others to load.
    for name, path in paths.items():
        header_of(path, tables[name])
    for name in tables.keys() - paths.keys():
        connection.register(f"raw_{name}", tables[name].schema.empty_table())
    keys = {"patients": "subject_id", "admissions": "hadm_id", "icustays": STAY_ID[release]}
    for name, path in files.items():
        stage_file(connection, name, path, tables[name.lower()], keys.get(name.lower()))
        if name.lower() == "icustays":
            _check_references(connection, paths)
    run_sql(connection, COMMON_FORM[release], *STAGING)


def _columns(release: int, concepts: list[Concept], items: pa.Table) -> dict[str, Columns]:
    def having_role(role: str) -> list[int]:
        return [item["itemid"] for item in items.to_pylist() if item["role"] == role]

    wanted_items = {
        "chartevents": [item for concept in concepts for item in concept.chart_items]
        + having_role("code_status"),
        "labevents": [item for concept in concepts for item in concept.lab_items] + having_role("specimen"),
    } | dict.fromkeys(("inputevents", "inputevents_mv"), having_role("antibacterial"))
    filled = {
        "patients": ["subject_id"],
        "admissions": [*_ADMISSION],
        "icustays": [*_ADMISSION, STAY_ID[release], "intime"],
    }
    own = OWN_COLUMNS[release]
    return {
        name: Columns(
            SHARED_COLUMNS.get(name, {}) | own.get(name, {}),
            filled=filled.get(name, ()),
            only=("itemid", wanted_items[name]) if name in wanted_items else None,
        )
        for name in SHARED_COLUMNS | own
    }


def _check_references(connection: DuckDBPyConnection, paths: dict[str, Path]) -> None:
    for name, keys in ("patients", "subject_id"), ("admissions", "subject_id, hadm_id"):
        query = f"SELECT count(*) FROM raw_icustays ANTI JOIN raw_{name} USING ({keys})"
        if name in paths and (orphans := connection.sql(query).fetchall()[0][0]):
            raise PaveError(
                f"{paths[name]} has no row with the {keys} of {orphans:,} of the stays in "
                f"{paths['icustays'].name}. It is cut off, or the two files come from different extracts."
            )
