import json
import shutil
from datetime import datetime, timedelta

import meds
import polars as pl
import pyarrow.parquet as pq
import pytest

from pipelines import meds_export
from pipelines.errors import PaveError
from pipelines.files import read_table
from pipelines.labels.build import build_labels
from pipelines.labels.settings import LabelSettings
from pipelines.meds_export import export_meds
from pipelines.study import Study
from pipelines.synthetic.wearables import MIN_MHEALTH_SECONDS, write_mhealth
from tests import warehouses
from tests.conftest import ROOT
from tests.mimic_files import query
from tests.own_tables import warehouse_of
from tests.studies import edit_settings, pave
from tests.warehouses import labels_of

COHORTS = {"sepsis-4h": "boolean_value", "sepsis-at12h": "boolean_value", "heart_rate-next4h": "float_value"}


@pytest.fixture(scope="module")
def origin(tmp_path_factory):
    folder = shutil.copytree(ROOT / "examples" / "tables", tmp_path_factory.mktemp("meds") / "origin")
    edit_settings(folder, '["pave"]', '["pave", "lightgbm"]')
    result = pave("run", folder, "--until", "streams", *(f"--cohort={key}" for key in COHORTS))
    assert result.code == 0, result.err
    return Study.open(folder)


def read_all(folder):
    return pl.concat(read_table(path) for path in sorted(folder.rglob("*.parquet")))


def streams(study, key):
    folder = study / "cohorts" / key
    samples = read_table(folder / "samples.parquet")
    samples = samples.select("sample_id", "stay_id", "age", "gender", "label", "prediction_time")
    return (
        samples.join(read_table(folder / "events.parquet"), on="sample_id").drop("sample_id").sort(pl.all())
    )


@pytest.mark.parametrize("key", COHORTS)
def test_an_export_is_valid_and_shows_each_sample_its_stream_and_no_future(
    origin, tmp_path, monkeypatch, key
):
    monkeypatch.setattr(meds_export, "EVENTS_PER_SHARD", 200)
    output = tmp_path / "it's [an] export"
    export_meds(origin, key, output)
    schemas = {
        "data/*/*": meds.DataSchema,
        "labels/*/*": meds.LabelSchema,
        meds.code_metadata_filepath: meds.CodeMetadataSchema,
        meds.subject_splits_filepath: meds.SubjectSplitSchema,
    }
    for pattern, schema in schemas.items():
        paths = list(output.glob(pattern))
        assert paths
        for path in paths:
            schema.validate(pq.read_table(path))
    meds.DatasetMetadataSchema.validate(json.loads((output / meds.dataset_metadata_filepath).read_text()))
    assert not any(path.stat().st_mode & 0o077 for path in (output, *output.rglob("*")))

    data, labels = read_all(output / "data"), read_all(output / "labels")
    samples = read_table(output / "pave/samples.parquet")
    splits = read_table(output / meds.subject_splits_filepath)
    assert set(splits["split"]) == {"train", "tuning", "held_out"}
    assert data["subject_id"].rle_id().n_unique() == splits.height
    assert data.select((pl.col("time").diff().over("subject_id") >= timedelta(0)).all()).item()
    assert set(data["code"]) <= set(read_table(output / meds.code_metadata_filepath)["code"])
    labels = labels.sort("subject_id", "prediction_time")
    assert labels[COHORTS[key]].cast(pl.Float64).to_list() == pytest.approx(samples["label"].to_list())

    # What a MEDS tool shows a sample: its subject's events up to the prediction time.
    shown = (
        labels.join(data.drop_nulls("measured_time"), on="subject_id")
        .filter(pl.col("time") <= pl.col("prediction_time"))
        .select("stay_id", "prediction_time", "measured_time", "code", "exact_value")
    )
    own = streams(origin.folder, key).select("stay_id", "prediction_time", "time", "variable", "value")
    assert shown.sort(pl.all()).rows() == own.sort(pl.all()).rows()
    last = labels.group_by("subject_id").agg(pl.max("prediction_time"))
    assert data.join(last, on="subject_id").filter(pl.col("time") > pl.col("prediction_time")).is_empty()


def test_an_export_overwrites_nothing_and_needs_a_fresh_cohort(origin, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(PaveError, match="exists already"):
        export_meds(origin, "sepsis-4h", tmp_path)
    with pytest.raises(PaveError, match="sepsis-5h is missing"):
        export_meds(origin, "sepsis-5h", tmp_path / "new")
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def test_an_export_reads_back_as_the_same_cohort_and_runs_to_a_report(origin, tmp_path):
    export_meds(origin, "sepsis-4h", tmp_path / "export")
    assert pave("init", tmp_path / "back", "--source", "meds", "--data", tmp_path / "export").code == 0
    edit_settings(tmp_path / "back", "# epochs = 50", "epochs = 1\nwidth = 8")
    edit_settings(tmp_path / "back", ', "lightgbm"', "")
    result = pave("run", tmp_path / "back")
    assert streams(tmp_path / "back", "sepsis-4h").equals(streams(origin.folder, "sepsis-4h"))
    assert result.code == 0, result.err
    assert "SYNTHETIC" in result.out
    assert "sepsis-4h" in (tmp_path / "back" / "report.html").read_text()


def test_windows_with_classes_export_and_read_back(tmp_path):
    write_mhealth(tmp_path / "data", subjects=3, seconds=MIN_MHEALTH_SECONDS)
    (tmp_path / "pave.toml").write_text('source = { kind = "mhealth", path = "data" }\ntraining.folds = 3\n')
    assert pave("run", tmp_path, "--until", "streams").code == 0
    assert pave("export", tmp_path, "--cohort", "activity", "--output", tmp_path / "export").code == 0
    samples = read_table(tmp_path / "cohorts/activity/samples.parquet")
    assert sorted(read_all(tmp_path / "export/labels")["integer_value"]) == sorted(samples["label"])
    targets = query(warehouse_of(tmp_path / "export", "meds"), "SELECT stay_id, end_time, value FROM targets")
    assert sorted(targets) == sorted(samples.select("stay_id", "prediction_time", "label").rows())


def hour(hours):
    return datetime(2020, 3, 14) + timedelta(hours=hours)


ORDINARY = [
    (1, None, "GENDER//Female", None),
    (1, None, "BLOOD_TYPE//A", None),
    (1, datetime(1950, 3, 15), "MEDS_BIRTH", None),
    (1, hour(0), "ICU_ADMISSION//MICU", None),
    (1, hour(1), "LAB//220045//bpm", 88.1),
    (1, hour(20), "SEPSIS//ONSET", None),
    (1, hour(30), "ICU_DISCHARGE//MICU", None),
    (1, hour(40), "HOSPITAL_DISCHARGE//HOME", None),
    (1, hour(100), "ICU_ADMISSION//SICU", None),
    (1, hour(100), "DIAGNOSIS//ICD//10//R6521", None),
    (1, hour(101), "MEDICATION//heparin", None),
    (1, hour(110), "ICU_DISCHARGE//SICU", None),
    (1, hour(111), "HOSPITAL_DISCHARGE//DIED", None),
    (1, hour(119), "MEDS_DEATH", None),
    (2, datetime(1900, 1, 1), "MEDS_BIRTH", None),
    (2, hour(0), "ICU_ADMISSION", None),
]


@pytest.fixture
def ordinary(tmp_path):
    schema = {"subject_id": pl.Int64, "time": pl.Datetime, "code": pl.String, "numeric_value": pl.Float32}
    (tmp_path / "data" / "train").mkdir(parents=True)
    for (subject,), rows in pl.DataFrame(ORDINARY, schema, orient="row").group_by("subject_id"):
        rows.write_parquet(tmp_path / "data" / "train" / f"{subject}.parquet")
    return tmp_path


def test_an_ordinary_data_set_gives_stays_outcomes_and_inputs(ordinary):
    settings = 'outcomes.sepsis = ["SEPSIS"]\nvariables."LAB//220045//bpm" = "heart_rate"'
    warehouse = warehouse_of(ordinary, "meds", settings)
    assert query(warehouse, "SELECT stay_id, age, gender, intime, outtime, died_in_hospital FROM stays") == [
        ("1-1", 69, "F", hour(0), hour(30), False),
        ("1-2", 70, "F", hour(100), hour(110), True),
        ("2-1", 90, None, hour(0), None, None),
    ]
    assert query(warehouse, "SELECT stay_id, onset FROM outcomes WHERE outcome") == [("1-1", hour(20))]
    assert query(warehouse, "SELECT stay_id, time, variable, value FROM events") == [
        ("1-1", hour(0), "blood_type//a", None),
        ("1-1", hour(1), "heart_rate", 88.1),
        ("1-2", hour(100), "blood_type//a", None),
        ("1-2", hour(101), "medication//heparin", None),
    ]


def test_a_missing_code_names_its_setting(ordinary):
    with pytest.raises(PaveError, match=r"no code ICU_IN\. .*\[source.codes\] admission"):
        warehouse_of(ordinary, "meds", 'codes.admission = ["ICU_IN"]')


def with_rows(folder, *rows, **columns):
    table = pl.DataFrame(list(rows), ["subject_id", "time", "code", "numeric_value"], orient="row")
    table.hstack(pl.DataFrame(columns)).write_parquet(folder / "data" / "more.parquet")
    return folder


def test_units_of_one_code_are_converted_or_kept_apart_and_text_can_be_a_number(ordinary):
    doses = [(1, hour(2 + n), "DOSE", value) for n, value in enumerate((400.0, 0.3, 5.0, None))]
    with_rows(ordinary, *doses, unit=["mcg", "mg", "mL", "mg"], text_value=[None, None, None, "<0.1"])
    assert query(warehouse_of(ordinary, "meds"), "SELECT variable, value FROM events WHERE variable ^@ 'dose'") == [
        ("dose", 0.4), ("dose", 0.3), ("dose [l]", 5), ("dose", 0.1),
    ]  # fmt: skip


def test_deaths_under_another_code_refuse_the_task_until_it_is_named(ordinary):
    def deaths(settings=""):
        return (
            labels_of(warehouse_of(ordinary, "meds", settings), "hospital_mortality").table["outcome"].sum()
        )

    shard = ordinary / "data/train/1.parquet"
    pl.read_parquet(shard).with_columns(pl.col("code").replace("MEDS_DEATH", "DECEASED")).write_parquet(shard)
    with pytest.raises(PaveError, match=r"no code MEDS_DEATH.*\[source.codes\] death"):
        deaths()
    assert deaths('codes.death = ["DECEASED"]') == 1


@pytest.mark.parametrize(
    ("code", "cause"), [("DIAGNOSIS//ICD//10//R6521", "billing code"), ("LATE", "within an ICU stay")]
)
def test_a_task_whose_codes_give_no_onset_is_refused(ordinary, code, cause):
    warehouse = warehouse_of(
        with_rows(ordinary, (1, hour(39), "LATE", 1.0)), "meds", f'outcomes.shock = ["{code}"]'
    )
    with pytest.raises(PaveError, match=cause):
        build_labels(warehouse, "shock", "recorded", LabelSettings())


def test_the_usual_etl_of_mimic_gives_what_its_tables_give(open_data, tmp_path):
    assert pave("init", tmp_path, "--source", "meds", "--data", open_data / "mimic4-demo-meds").code == 0
    result = pave("run", tmp_path, "--until", "streams")
    assert result.code == 0, result.err
    from_meds, from_tables = (
        tmp_path / "warehouse.duckdb",
        warehouses.warehouse_of("mimic4", open_data / "mimic4-demo", tmp_path),
    )
    for task in ("mortality", "hospital_mortality", "sirs"):
        found, expected = (
            labels_of(each, task).table.select("outcome", "onset").sort(pl.all())
            for each in (from_meds, from_tables)
        )
        assert found.equals(expected)
    for same in (
        "SELECT time, value FROM events WHERE variable IN ('heart_rate', 'temperature', 'paco2') ORDER BY ALL",
        "SELECT time, status FROM code_status ORDER BY ALL",
    ):
        assert query(from_meds, same) == query(from_tables, same)
    assert not query(
        from_meds, "FROM events WHERE regexp_matches(variable, '^(diagnosis|drg|hcpcs|procedure//icd)')"
    )
    assert not query(
        from_meds, "FROM events WHERE regexp_matches(variable, '^(wbc|lab//5)') AND available_time = time"
    )
