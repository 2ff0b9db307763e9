"""The real MIMIC-III demo. docs/definitions.md gives these counts."""

import polars as pl
import pytest

from pipelines import schemas
from pipelines.concepts import load_concepts
from pipelines.database import connect
from pipelines.labels.build import build_labels
from pipelines.labels.settings import LabelSettings
from tests.mimic_files import query, warehouse_from
from tests.studies import pave


@pytest.fixture(scope="module")
def warehouse(open_data, tmp_path_factory):
    return warehouse_from(open_data / "mimic3-demo", tmp_path_factory.mktemp("demo") / "warehouse.duckdb")


def table(warehouse, name):
    with connect(warehouse) as connection:
        return connection.table(name).pl()


@pytest.mark.parametrize(
    ("rule", "cases", "labelled"),
    [("mortality", 24, 127), ("hospital_mortality", 44, 131), ("sirs", 112, 131), ("sepsis2", 71, 108)],
)
def test_label_counts(warehouse, rule, cases, labelled):
    labels = schemas.LABELS.validate(build_labels(warehouse, rule, rule, LabelSettings()).table)
    assert (labels["outcome"].sum(), labels.height) == (cases, labelled)


def test_sirs_comes_within_hours(warehouse):
    labels = build_labels(warehouse, "sirs", "sirs", LabelSettings()).table
    delay = labels.join(table(warehouse, "stays"), "stay_id").select(pl.col("onset") - pl.col("intime"))
    assert delay.median().item().total_seconds() / 3600 == pytest.approx(1.8, abs=0.05)


def test_stays_and_events(warehouse):
    stays = schemas.STAYS.validate(table(warehouse, "stays"))
    events = schemas.EVENTS.validate(table(warehouse, "events"))
    assert (stays.height, stays["subject_id"].n_unique(), stays["died_in_hospital"].sum()) == (136, 100, 46)
    assert events["variable"].n_unique() == 27
    assert events.equals(events.unique(["stay_id", "time", "variable"]).sort("stay_id", "time", "variable"))


def test_every_row_is_kept_or_counted_as_dropped(warehouse, open_data):
    concepts = {concept.variable: concept for concept in load_concepts()}
    items = {
        name: pl.read_csv(open_data / "mimic3-demo" / f"{name}.csv.gz", columns=["itemid"])["itemid"]
        for name in ("CHARTEVENTS", "LABEVENTS")
    }
    assert query(warehouse, "SELECT rows FROM source_tables WHERE name = 'CHARTEVENTS'") == [(758_355,)]
    quality, events = table(warehouse, "quality"), table(warehouse, "events")
    for variable, concept in concepts.items():
        read = (
            items["CHARTEVENTS"].is_in(concept.chart_items).sum()
            + items["LABEVENTS"].is_in(concept.lab_items).sum()
        )
        counts = quality.filter(pl.col("effect") != "changed", variable=variable)
        assert counts["rows"].sum() == read
        assert counts.filter(effect="kept")["rows"].item() == events.filter(variable=variable).height


def test_a_landmark_keeps_those_who_die_later_on_the_ward(open_data, tmp_path):
    (tmp_path / "pave.toml").write_text(
        f'source = {{ kind = "mimic3", path = "{open_data / "mimic3-demo"}" }}'
    )
    assert pave("run", tmp_path, "--cohort", "mortality-at24h-within24h", "--until", "streams").code == 0
    labels = pl.read_parquet(tmp_path / "labels/mortality.parquet")
    stays = table(tmp_path / "warehouse.duckdb", "stays").join(labels, on="stay_id")
    on_the_ward = stays.filter("died_in_hospital", ~pl.col("outcome"))
    assert on_the_ward.filter(pl.col("outtime") - pl.col("intime") >= pl.duration(hours=24)).height == 14
    samples = pl.read_parquet(tmp_path / "cohorts/mortality-at24h-within24h/samples.parquet")
    # The other five are not their patient's first stay at risk.
    assert samples.join(on_the_ward, on="stay_id")["label"].to_list() == [0] * 9
