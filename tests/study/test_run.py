import gzip
import json
import random
import re
import stat

import dagster as dg
import polars as pl
import pytest

from pipelines.files import read_table
from pipelines.orchestration.definitions import build_definitions
from pipelines.orchestration.instance import open_instance
from pipelines.study import Study
from tests.studies import edit_settings, outputs, pave
from tests.ward import Ward


def test_a_run_writes_the_promised_files(built_study):
    model = "cohorts/mortality-4h/models/pave"
    assert set(outputs(built_study)) >= {
        "warehouse.duckdb", "labels/mortality.parquet", "sets/mortality.parquet", "report.html",
        "cohorts/mortality-4h/samples.parquet", "cohorts/mortality-4h/events.parquet",
        "cohorts/mortality-4h/attrition.csv", f"{model}/predictions.parquet", f"{model}/metrics.json",
        f"{model}/patterns.parquet", f"{model}/contributions.parquet",
    }  # fmt: skip


def test_attrition_accounts_for_every_stay(built_study):
    folder = built_study / "cohorts" / "sepsis2-6h"
    attrition = read_table(folder / "attrition.csv")
    stays = pl.read_csv(built_study / "data" / "ICUSTAYS.csv.gz", glob=False).height
    assert attrition["left"].to_list() == (stays - attrition["dropped"].cum_sum()).to_list()
    assert attrition["left"][-1] == read_table(folder / "samples.parquet").height


def test_the_summary_gives_the_result_and_the_report(built_study):
    result = pave("run", built_study)
    auroc = json.loads((built_study / "cohorts/mortality-4h/models/pave/metrics.json").read_text())["auroc"]
    for expected in ("up to date", "SYNTHETIC", f"{auroc:.3f}", str(built_study / "report.html")):
        assert expected in result.out


def test_patient_data_stays_private(built_study):
    assert stat.S_IMODE(built_study.stat().st_mode) == 0o700
    assert not any((built_study / name).stat().st_mode & 0o077 for name in outputs(built_study))
    assert "*" in (built_study / ".gitignore").read_text().splitlines()
    samples = read_table(built_study / "cohorts/mortality-4h/samples.parquet")
    with open_instance(Study.open(built_study)) as instance:
        assert not instance.telemetry_enabled
        events = instance.get_latest_materialization_events(instance.get_asset_keys()).values()
        metadata = str([event.asset_materialization.metadata for event in events if event])
    assert "dagster/row_count" in metadata
    text = re.sub(r"base64,[\w+/=]+", "", metadata + (built_study / "report.html").read_text())
    assert not set(re.findall(r"(?<![\w.#])\d+(?![\w.])", text)) & set(samples["stay_id"])


def test_the_asset_graph(built_study):
    graph = build_definitions(Study.open(built_study)).resolve_asset_graph()
    parents = {
        node.key.path[-1]: {key.path[-1] for key in node.parent_keys}
        for node in graph.asset_nodes
        if node.is_materializable
    }
    assert {"CHARTEVENTS", "LABEVENTS", "ICUSTAYS"} <= parents.pop("warehouse")
    assert parents == {
        "labels": {"warehouse"},
        "matched_sets": {"labels"},
        "event_streams": {"warehouse", "labels", "matched_sets"},
        "trained_model": {"event_streams"},
        "pattern_contributions": {"trained_model"},
        "shapley_values": {"trained_model"},
        "faithfulness": {"shapley_values"},
        "cohort_tables": {"event_streams"},
        "shortcut_baselines": {"event_streams"},
        "evaluation": {"trained_model", "shortcut_baselines"},
        "bedside_replay": {"warehouse", "trained_model"},
        "hold_off_comparison": {"trained_model", "shortcut_baselines"},
        "report": {
            "pattern_contributions",
            "faithfulness",
            "cohort_tables",
            "evaluation",
            "bedside_replay",
            "hold_off_comparison",
        },
    }


def test_a_cohort_too_small_to_train_on_stops_no_other(study):
    result = pave("run", study, "--cohort", "mortality-900h", "--cohort", "mortality-5h")
    assert result.code == 1
    assert "mortality-900h has 0 matched sets" in result.err
    assert "age_caliper" in result.err
    assert (study / "cohorts/mortality-5h/models/pave/patterns.parquet").exists()
    assert "mortality-5h" in (study / "report.html").read_text()


def test_a_cut_off_download_leaves_the_last_good_outputs(study):
    before = outputs(study)
    chart = study / "data" / "CHARTEVENTS.csv.gz"
    chart.write_bytes(chart.read_bytes()[:-1000])
    result = pave("run", study)
    assert result.code == 1
    assert result.err.count("Error") == 1
    assert "CHARTEVENTS.csv.gz" in result.err
    assert outputs(study) == before


def test_a_failed_check_reaches_dagster_and_publishes_nothing(study, monkeypatch):
    from pipelines.cohorts import streams

    read = streams.sql_text
    monkeypatch.setattr(
        streams, "sql_text", lambda name: read(name).replace("AND events.available_time", "--")
    )
    result = pave("run", study, "--cohort", "sepsis2-5h")
    assert result.code == 1
    assert "Check no_future_events failed" in result.err
    assert not (study / "cohorts/sepsis2-5h").exists()
    key = dg.AssetCheckKey(dg.AssetKey("event_streams"), "no_future_events")
    with open_instance(Study.open(study)) as instance:
        assert not instance.get_latest_asset_check_evaluation_record(key).evaluation.passed


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("age_caliper", "age_calliper", "Did you mean 'age_caliper'"),
        ("epochs", "epoch", "Did you mean 'epochs'"),
        ("[matching]", "[matchng]", "Did you mean 'matching'"),
        ("folds = 3", "folds = 1", "folds must be"),
        ("age_caliper = 10", "min_controls = 5", "min_controls (5) is above controls (3)"),
        ('"mimic3"', '"mimic"', "Did you mean 'mimic"),
        ('"mortality-4h"', '"mortalty-4h"', "Did you mean 'mortality'"),
        ('"mortality-4h"', '"../junk"', "not a cohort key"),
        ('"mortality-4h"', '"hospital_mortality-4h"', "no onset time"),
        ('["pave"]', '["pavee"]', "Did you mean 'pave'"),
        ("[source]", "[source", "line 4"),
        ("[matching]", "[model.grue]\n[matching]", "Did you mean 'gru'"),
        ("[matching]", "[model.gru]\nfolds = 4\n[matching]", "Unknown setting 'folds'"),
        ("[matching]", "[model.lightgbm]\nlearning_rate = 0.1\n[matching]", "does not read learning_rate"),
        ("[matching]", "[model.pave]\nbins = 4\n[matching]", "pave does not read bins"),
    ],
)
def test_a_bad_setting_names_the_file_and_the_cause(built_study, tmp_path, old, new, message):
    (tmp_path / "pave.toml").write_text((built_study / "pave.toml").read_text())
    edit_settings(tmp_path, old, new)
    result = pave("run", tmp_path)
    assert result.code == 1
    assert message in result.err
    assert "pave.toml" in result.err
    assert [path.name for path in tmp_path.iterdir()] == ["pave.toml"]


def test_init_writes_the_default_cohorts_and_never_overwrites(built_study, tmp_path):
    arguments = ("init", tmp_path / "new", "--source", "mimic3", "--data", built_study / "data")
    assert pave(*arguments).code == 0
    study = Study.open(tmp_path / "new")
    assert set(study.cohorts) == {
        f"{task}-{hours}h" for task in ("mortality", "sepsis2") for hours in (4, 6, 8, 10)
    }
    assert study.source.path == built_study / "data"
    assert "exists already" in pave(*arguments).err


def test_one_model_can_have_settings_of_its_own(study):
    edit_settings(study, "[matching]", "[model.gru]\nwidth = 8\n[matching]")
    settings = Study.open(study).settings
    assert [(t.width, t.epochs) for t in map(settings.training_of, ("gru", "pave"))] == [(8, 2), (16, 2)]
    assert settings.training_of("pave_plus").width is None


def test_init_refuses_a_folder_without_the_tables(tmp_path):
    result = pave("init", tmp_path / "new", "--source", "mimic3", "--data", tmp_path)
    assert result.code == 1
    assert str(tmp_path) in result.err
    assert not (tmp_path / "new").exists()


def test_the_demo_leaves_another_study_alone(built_study):
    assert "holds another study" in pave("demo", built_study).err


def test_row_order_changes_no_cohort(study, built_study):
    for path in (study / "data").glob("*.csv.gz"):
        header, *rows = gzip.decompress(path.read_bytes()).splitlines(keepends=True)
        random.Random(0).shuffle(rows)
        path.write_bytes(gzip.compress(b"".join([header, *rows]), compresslevel=1))
    assert "Built warehouse" in pave("run", study, "--until", "streams").err
    for path in built_study.glob("cohorts/*/*.parquet"):
        assert read_table(study / path.relative_to(built_study)).equals(read_table(path))


def test_a_source_that_changes_during_a_run_is_no_success(tmp_path, monkeypatch):
    from pipelines.steps import labels

    study, build = Ward(6).study(tmp_path), labels.build
    monkeypatch.setattr(labels, "build", lambda *work: Ward(7).write(study / "files") and build(*work))
    result = pave("run", study, "--until", "streams")
    assert (result.code, "The source changed during the run" in result.err) == (1, True)


@pytest.mark.parametrize("name", ["warehouse.duckdb", "labels/mortality.parquet"])
def test_a_command_names_the_output_that_it_lacks(study, tmp_path, name):
    (study / name).unlink()
    result = pave("export", study, "--cohort", "mortality-4h", "--output", tmp_path / "export")
    assert (result.code, f"{name} was deleted" in result.err) == (1, True)


def test_the_replay_refuses_an_over_long_hour(study, monkeypatch):
    from pipelines.cohorts import streams

    monkeypatch.setattr(streams, "MAX_EVENTS", 20)
    (study / "cohorts/mortality-4h/replay.parquet").unlink()
    assert re.search("bedside_replay mortality-4h: .* more than 20 events", pave("run", study).err)
