import gzip
import resource

import polars as pl
import pytest

from pipelines.errors import PaveError
from pipelines.synthetic.mimic3 import write_mimic3
from pipelines.synthetic.tables import COLUMNS

PATIENTS = 400
HEART_RATE, SYSTOLIC = [211, 220045], [51, 455, 220050, 220179]
value = pl.col("VALUENUM")


def read(folder, table):
    types = {
        "VALUE": pl.String,
        "VALUENUM": pl.Float64,
        "ERROR": pl.Int8,
        "WARNING": pl.Int8,
        "ICD9_CODE": pl.String,
    }
    types = {name: kind for name, kind in types.items() if name in COLUMNS[table].split()}
    file = folder / f"{table}.csv.gz"
    return pl.read_csv(file, try_parse_dates=True, infer_schema_length=3000, schema_overrides=types)


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def hours(later, earlier):
    return (pl.col(later) - pl.col(earlier)).dt.total_seconds() / 3600


def item(*ids):
    return pl.col("ITEMID").is_in(ids)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("synthetic")
    write_mimic3(folder, PATIENTS)
    return folder


@pytest.fixture(scope="module")
def tables(folder):
    return {table: read(folder, table) for table in COLUMNS}


@pytest.fixture(scope="module")
def stays(tables):
    admissions = tables["ADMISSIONS"].drop("ROW_ID", "SUBJECT_ID")
    patients = tables["PATIENTS"].drop("ROW_ID")
    return tables["ICUSTAYS"].drop("ROW_ID").join(admissions, on="HADM_ID").join(patients, on="SUBJECT_ID")


@pytest.fixture(scope="module")
def charts(tables, stays):
    return tables["CHARTEVENTS"].join(stays, on="ICUSTAY_ID")


def test_headers_are_the_real_ones_in_quoted_capitals(folder, open_data):
    for file in (open_data / "mimic3-demo" / f"{table}.csv.gz" for table in COLUMNS):
        with gzip.open(file, "rt") as real, gzip.open(folder / file.name, "rt") as synthetic:
            names = real.readline().strip().upper().split(",")
            assert synthetic.readline().strip() == ",".join(f'"{name}"' for name in names)


def test_the_seed_alone_decides_the_bytes(folder, tmp_path):
    write_mimic3(tmp_path, PATIENTS, seed=1)
    assert contents(tmp_path)["CHARTEVENTS.csv.gz"] != contents(folder)["CHARTEVENTS.csv.gz"]
    assert "patients = 400\nseed = 1\n" in (tmp_path / "SYNTHETIC.txt").read_text()
    write_mimic3(tmp_path, PATIENTS, seed=0)
    assert contents(tmp_path) == contents(folder)


@pytest.mark.parametrize("seed", range(6))
def test_one_patient_still_gives_every_table(tmp_path, seed):
    write_mimic3(tmp_path, 1, seed, irrelevant_share=0)
    for table, columns in COLUMNS.items():
        assert read(tmp_path, table).columns == ["ROW_ID", *columns.split()]
    assert read(tmp_path, "PATIENTS").height == 1


def test_irrelevant_rows_are_added_without_changing_the_rest(tmp_path):
    write_mimic3(tmp_path / "lean", 10, irrelevant_share=0)
    write_mimic3(tmp_path / "full", 10, irrelevant_share=0.86)
    heights = {}
    for table in ("CHARTEVENTS", "LABEVENTS"):
        lean, full = (read(tmp_path / name, table).drop("ROW_ID") for name in ("lean", "full"))
        assert full.filter(item(*lean["ITEMID"].unique())).rows() == lean.rows()
        heights[table] = lean.height / full.height
    assert heights["CHARTEVENTS"] == pytest.approx(0.14, abs=0.001)


def test_ids_are_unique_across_chunks_and_resolve(tables, stays):
    assert all(rows["ROW_ID"].is_unique().all() for rows in tables.values())
    for table, key in [("PATIENTS", "SUBJECT_ID"), ("ADMISSIONS", "HADM_ID"), ("ICUSTAYS", "ICUSTAY_ID")]:
        assert tables[table][key].is_unique().all()
        for rows in tables.values():
            if key in rows.columns:
                assert set(rows[key].drop_nulls()) <= set(tables[table][key])
    for table, dictionary in [
        ("CHARTEVENTS", "D_ITEMS"),
        ("INPUTEVENTS_MV", "D_ITEMS"),
        ("LABEVENTS", "D_LABITEMS"),
    ]:
        assert set(tables[table]["ITEMID"]) <= set(tables[dictionary]["ITEMID"])
    assert PATIENTS < tables["ADMISSIONS"].height < stays.height


def test_time_runs_forwards(tables, stays, charts):
    ordered = stays.sort("SUBJECT_ID", "INTIME")
    assert ordered.filter(pl.col("INTIME") <= pl.col("OUTTIME").shift().over("SUBJECT_ID")).is_empty()
    assert stays.filter((pl.col("INTIME") < pl.col("ADMITTIME")) | (pl.col("LOS") <= 0)).is_empty()
    assert charts.filter(~pl.col("CHARTTIME").is_between("INTIME", "OUTTIME")).is_empty()
    deaths = stays.select("SUBJECT_ID", "DEATHTIME").drop_nulls().unique()
    assert deaths["SUBJECT_ID"].is_unique().all()
    for table, time in [
        ("CHARTEVENTS", "CHARTTIME"),
        ("LABEVENTS", "CHARTTIME"),
        ("MICROBIOLOGYEVENTS", "CHARTTIME"),
        ("INPUTEVENTS_MV", "STARTTIME"),
    ]:
        assert tables[table].join(deaths, on="SUBJECT_ID").filter(hours(time, "DEATHTIME") > 0).is_empty()


def test_the_traps_of_the_real_files_are_there(tables, stays, charts):
    labs, cultures = tables["LABEVENTS"], tables["MICROBIOLOGYEVENTS"]
    age = hours("INTIME", "DOB") / 8766
    traps = {
        "shifted birth date": stays.filter(age > 299),
        "child": stays.filter(age < 18),
        "open stay": stays.filter(pl.col("OUTTIME").is_null()),
        "death on the ward": stays.filter(hours("DEATHTIME", "OUTTIME") > 10),
        "error flag": charts.filter(ERROR=1),
        "heart rate 0": charts.filter(item(*HEART_RATE), value == 0),
        "impossible pressure": charts.filter(item(*SYSTOLIC), value > 5000),
        "Fahrenheit as Celsius": charts.filter(item(676, 223762), value.is_between(95, 106)),
        "Celsius as Fahrenheit": charts.filter(item(678, 223761), value.is_between(35, 41)),
        "no stay id": tables["CHARTEVENTS"].filter(pl.col("ICUSTAY_ID").is_null()),
        "comma in text": charts.filter(pl.col("VALUE").str.contains(",")),
        "comfort measures": charts.filter(pl.col("VALUE").str.starts_with("Comfort")),
        "no admission id": labs.filter(pl.col("HADM_ID").is_null()),
        "text bound": labs.filter(value.is_null(), pl.col("VALUE").str.starts_with("GREATER")),
        "venous gas": labs.filter(ITEMID=50800, VALUE="VEN"),
        "screening swab": cultures.filter(SPEC_TYPE_DESC="MRSA SCREEN"),
        "date-only culture": cultures.filter(pl.col("CHARTTIME").is_null()),
        "eye antibiotic": tables["PRESCRIPTIONS"].filter(ROUTE="OU"),
        "rewritten dose": tables["INPUTEVENTS_MV"].filter(STATUSDESCRIPTION="Rewritten"),
    }
    assert [name for name, rows in traps.items() if rows.is_empty()] == []
    systems = charts.select("DBSOURCE", pl.col("ITEMID") > 220_000, pl.col("ERROR").is_null()).unique()
    assert set(systems.rows()) == {("carevue", False, True), ("metavision", True, False)}


def test_the_planted_pair_marks_death_and_survivors_show_each_half(charts):
    left = hours("OUTTIME", "CHARTTIME")
    per_stay = (
        charts.filter(left.is_between(8, 14))
        .group_by("ICUSTAY_ID", died=(hours("DEATHTIME", "OUTTIME") <= 0).fill_null(False))
        .agg(
            fast=value.filter(item(*HEART_RATE)).median() > 100,
            low=value.filter(item(*SYSTOLIC)).median() < 90,
        )
        .with_columns(both=pl.col("fast") & pl.col("low"))
    )
    assert 0.3 < per_stay.filter("died")["both"].mean() < 0.9
    survivors = per_stay.filter(died=False)
    assert survivors["both"].mean() < 0.02
    assert min(survivors["fast"].mean(), survivors["low"].mean()) > 0.03


def test_vital_signs_drift_before_sepsis(tables, charts):
    septic = tables["DIAGNOSES_ICD"].filter(ICD9_CODE="99591")
    treated = tables["PRESCRIPTIONS"].filter(DRUG="Vancomycin").join(septic, on="HADM_ID")
    onsets = (
        tables["MICROBIOLOGYEVENTS"]
        .filter(SPEC_TYPE_DESC="BLOOD CULTURE")
        .select("HADM_ID", onset="CHARTTIME")
        .join(treated.select("HADM_ID", "ICUSTAY_ID", "STARTDATE"), on="HADM_ID")
        .filter(hours("onset", "STARTDATE").is_between(-2, 24))
    )
    breathing = charts.filter(item(618, 220210)).join(onsets.drop("HADM_ID"), on="ICUSTAY_ID")
    early, building, at_onset = (
        breathing.filter(hours("onset", "CHARTTIME").is_between(lead, lead + 4))["VALUENUM"].median()
        for lead in (20, 9, -2)
    )
    assert early + 2 <= building <= at_onset - 2
    assert early < 20 < at_onset


@pytest.mark.parametrize(
    "arguments", [{"patients": 0}, {"seed": -1}, {"irrelevant_share": 1}, {"irrelevant_share": -0.1}]
)
def test_a_bad_argument_is_named(tmp_path, arguments):
    with pytest.raises(PaveError, match=next(iter(arguments))):
        write_mimic3(tmp_path, **({"patients": 5} | arguments))
    assert contents(tmp_path) == {}


@pytest.mark.parametrize("name", ["PATIENTS.csv.gz", "chartevents.csv"])
def test_real_files_are_never_replaced_or_marked(tmp_path, name):
    (tmp_path / name).write_bytes(b"real")
    with pytest.raises(PaveError, match=name):
        write_mimic3(tmp_path, 5)
    assert contents(tmp_path) == {name: b"real"}


def test_a_full_disk_leaves_the_last_file_set(tmp_path):
    write_mimic3(tmp_path, 2)
    before = contents(tmp_path)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            write_mimic3(tmp_path, 200)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert contents(tmp_path) == before
