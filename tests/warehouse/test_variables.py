"""The variables that a source adds to the concept table."""

import pytest

from pipelines.concepts import load_concepts
from pipelines.errors import PaveError
from pipelines.sources.mimic3 import Mimic3
from pipelines.synthetic.items import CHARTED
from pipelines.synthetic.mimic3 import write_mimic3
from pipelines.warehouse.build import build_warehouse
from pipelines.warehouse.variables import MAX_VARIABLES
from tests.mimic_files import query, warehouse_from


def built(folder, variables):
    class Own(Mimic3):
        def load(self, connection, concepts):
            connection.execute(f"""
                INSERT INTO concepts BY NAME
                SELECT 1000 + range AS variable_key, 'v' || range AS variable, 'V' AS title FROM range({variables});
                INSERT INTO source_stays BY NAME
                SELECT 1 AS patient_key, 's' AS stay_id, 'p' AS subject_id, after_start(0) AS intime;
                CREATE TEMP VIEW measurements AS
                SELECT 1 AS patient_key, after_start(60) AS time, time AS available_time, variable_key,
                    value::DOUBLE AS value, false AS is_bound, NULL::cleaning_rule AS dropped_by
                FROM (VALUES (1000, NULL), (1000, NULL), (1001, 0.000123456)) AS cells (variable_key, value);
            """)

    build_warehouse(Own(kind="own", path=folder), folder / "warehouse.duckdb", load_concepts())
    return folder / "warehouse.duckdb"


def test_boolean_events_and_small_values_pass_unchanged(tmp_path):
    warehouse = built(tmp_path, 2)
    assert query(warehouse, "SELECT variable, value FROM events") == [("v0", None), ("v1", 0.000123456)]
    assert query(warehouse, "SELECT variable FROM variables") == [("v0",), ("v1",)]


def test_too_many_variables_are_refused(tmp_path):
    with pytest.raises(PaveError, match="over 100,000 distinct variables"):
        built(tmp_path, MAX_VARIABLES + 1)


def test_the_synthetic_files_hold_every_variable(tmp_path):
    write_mimic3(tmp_path / "data", patients=20)
    concepts = load_concepts()
    assert query(warehouse_from(tmp_path / "data"), "SELECT variable FROM variables") == [
        (concept.variable,) for concept in concepts
    ]
    vitals = {item for name, items in CHARTED.items() if name != "Code Status" for item in items[:2]}
    assert vitals <= {item for concept in concepts for item in concept.chart_items}
