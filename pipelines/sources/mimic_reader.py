"""Read MIMIC's files into the staging tables of sql/warehouse/staging.sql."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl
import pyarrow as pa
from duckdb import DuckDBPyConnection
from pyarrow import csv

from pipelines.concepts import Concept
from pipelines.database import run_sql
from pipelines.errors import PaveError
from pipelines.resources import sql_path
from pipelines.sources.cells import Kind
from pipelines.sources.columns import Columns
from pipelines.sources.numerals import marks_shown
from pipelines.sources.staging import blocks_of, header_of, stage_table
from pipelines.sources.style import Style
from pipelines.sources.text_values import text_values
from pipelines.warehouse.needs import mark_not_recorded

STAY_ID = {3: "icustay_id", 4: "stay_id"}
COMMON_FORM = {3: "mimic/release3.sql", 4: "mimic/release4.sql"}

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
    "admissions": _ADMISSION
    | {"admittime": "time", "dischtime": "time", "deathtime": "time", "hospital_expire_flag": "integer"},
    "icustays": _ADMISSION | {"intime": "time", "outtime": "time"},
    "prescriptions": {"hadm_id": "integer", "drug": "text", "route": "text"},
    "microbiologyevents": {
        "hadm_id": "integer",
        "chartdate": "date",
        "org_name": "text",
        "charttime": "time",
        "spec_type_desc": "text",
    },
    "labevents": _MEASUREMENT,
    "chartevents": _MEASUREMENT,
}
OWN_COLUMNS: dict[int, dict[str, dict[str, Kind]]] = {
    3: {
        "patients": {"dob": "date"},
        "admissions": {"diagnosis": "text"},
        "icustays": {"icustay_id": "integer", "dbsource": "text"},
        "prescriptions": {"startdate": "date", "enddate": "date"},
        "inputevents_mv": _DOSE,
        "chartevents": {"error": "integer"},
    },
    4: {
        "patients": {"anchor_age": "integer", "anchor_year": "integer"},
        "icustays": {"stay_id": "integer"},
        "prescriptions": {"starttime": "time", "stoptime": "time"},
        "microbiologyevents": {"subject_id": "integer", "test_name": "text", "comments": "text"},
        "inputevents": _DOSE,
        "labevents": {"storetime": "time", "comments": "text"},
    },
}
# Without these, a test or an order cannot be seen to be cancelled, nor an admission to overlap another.
OPTIONAL = {
    3: {"admissions": ["admittime"], "prescriptions": ["enddate"], "microbiologyevents": ["org_name"]},
    4: {"prescriptions": ["stoptime"], "microbiologyevents": ["org_name", "comments"]},
}


def load_mimic(
    connection: DuckDBPyConnection, release: int, files: dict[str, list[Path]], concepts: list[Concept]
) -> None:
    """A table that is not among `files` counts as empty."""
    connection.register("infection_terms", csv.read_csv(sql_path("infection_terms.csv")))
    tables = _columns(release, concepts, register_items(connection))
    paths = {name.lower(): parts for name, parts in files.items()}
    # A missing column in the last file should not wait for the others to load.
    for name, parts in paths.items():
        for path in parts:
            header_of(path, tables[name])
    for name in tables.keys() - paths.keys():
        connection.register(f"raw_{name}", tables[name].schema.empty_table())
    keys = {"patients": "subject_id", "admissions": "hadm_id", "icustays": STAY_ID[release]}
    for name, parts in files.items():
        stage_table(connection, name, parts, tables[name.lower()], keys.get(name.lower()))
        if name.lower() == "icustays":
            _check_references(connection, {name: parts[0] for name, parts in paths.items()})
    run_sql(connection, COMMON_FORM[release], "mimic/filings.sql", "mimic/stays.sql", "mimic/infection.sql")
    stage_measurements(connection, paths["labevents"][0], _style_of(paths["labevents"][0]))
    connection.execute("CREATE TEMP VIEW measurements AS FROM mimic_measurements")
    found = {variable for (variable,) in connection.sql("SELECT variable FROM quality").fetchall()}
    for need, table in ("cultures", "microbiologyevents"), ("antibiotics", "prescriptions"):
        if need not in found and table in paths:
            mark_not_recorded(connection, need, f"{paths[table][0].name} holds no {need}.")


def register_items(connection: DuckDBPyConnection) -> pa.Table:
    items = csv.read_csv(sql_path("mimic_items.csv"))
    connection.register("mimic_items", items)
    return items


def _style_of(labs: Path) -> Style:
    """The mark of the first numbers that show one. A file with commas between its fields has the published point."""
    numbers = Columns({"valuenum": "text"})
    separator = header_of(labs, numbers).separator

    def texts(*kinds: Kind) -> Iterator[pl.Series]:
        published = pl.Series(["0.5"] * (separator == ","), dtype=pl.String)
        yield next(filter(marks_shown, numbers.texts(blocks_of(labs, numbers), ["text"])), published)

    return Style(labs.name, separator, texts=texts)


def stage_measurements(connection: DuckDBPyConnection, origin: Path, style: Style | None = None) -> None:
    """From the views `mimic_charts` and `mimic_labs`, the view `mimic_measurements` and the code status."""
    texts = " UNION ALL ".join(
        f"SELECT value FROM mimic_{rows} WHERE valuenum IS NULL" for rows in ("charts", "labs")
    )
    connection.register("text_values", text_values(connection, texts, origin, style).to_arrow())
    run_sql(connection, "mimic/measurements.sql", "mimic/code_status.sql")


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
            optional=OPTIONAL[release].get(name, ()),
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
