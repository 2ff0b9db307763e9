"""One `pave ui`, with its daemon, serves all of these tests. The last one stops it."""

import os
import shutil
import signal
import socket
import sys
from itertools import chain

import psutil
import pytest

from pipelines.planning.graph import ASSETS
from tests.conftest import ROOT
from tests.operations.browser import browsing, open_lineage
from tests.operations.processes import PATIENCE, PAVE, of_the_living, serving, until
from tests.operations.results import add_settings, assert_only_touches, not_fresh
from tests.studies import outputs, pave

pytestmark = pytest.mark.slow

REPOSITORY = {"repositoryLocationName": "pave", "repositoryName": "__repository__"}


@pytest.fixture(scope="module")
def folder(built_study, tmp_path_factory):
    folder = shutil.copytree(built_study, tmp_path_factory.mktemp("ui") / "it's [a] study")
    add_settings(folder, '[schedule]\ncron = "* * * * *"\nquiet_seconds = 0')
    (folder / "report.html").unlink()
    return folder


@pytest.fixture(scope="module")
def ui(folder):
    with serving([*PAVE, "ui", folder], folder.parent / "log") as server:
        yield server


def runs(ui, job):
    query = "query($job:String){runsOrError(filter:{pipelineName:$job}){...on Runs{results{status tags{key value}}}}}"
    found = ui.ask(query, job=job)["runsOrError"]["results"]
    return [{"status": run["status"]} | {tag["key"]: tag["value"] for tag in run["tags"]} for run in found]


def finished(ui, job, tag):
    def look():
        return [run for run in runs(ui, job) if tag in run and run["status"] in ("SUCCESS", "FAILURE")]

    return until(look, f"a run of {job} with {tag}")


def ticks(ui, name):
    query = """query($which:InstigationSelector!){instigationStateOrError(instigationSelector:$which)
        {...on InstigationState{ticks{skipReason}}}}"""
    state = ui.ask(query, which=REPOSITORY | {"name": name})["instigationStateOrError"]
    return " ".join(tick["skipReason"] or "" for tick in state.get("ticks", ()))


def add_partition(ui, dimension, key):
    query = """mutation($at:RepositorySelector!,$name:String!,$key:String!)
        {addDynamicPartition(repositorySelector:$at,partitionsDefName:$name,partitionKey:$key){__typename}}"""
    answer = ui.ask(query, at=REPOSITORY, name=dimension, key=key)
    assert answer["addDynamicPartition"]["__typename"] == "AddDynamicPartitionSuccess"


def materialize(ui, asset, partition, tag):
    query = "mutation($run:ExecutionParams!){launchRun(executionParams:$run){__typename}}"
    selector = REPOSITORY | {"pipelineName": "__ASSET_JOB", "assetSelection": [{"path": [asset]}]}
    tags = [{"key": "dagster/partition", "value": partition}, {"key": tag, "value": ""}]
    answer = ui.ask(query, run={"selector": selector, "executionMetadata": {"tags": tags}})
    assert answer["launchRun"]["__typename"] == "LaunchRunSuccess"
    return finished(ui, "__ASSET_JOB", tag)[0]["status"]


def test_it_serves_this_machine_alone_without_telemetry(ui, folder):
    family = ui.process.children(recursive=True)
    sockets = chain(*of_the_living(family, psutil.Process.net_connections))
    listening = [each.laddr for each in sockets if each.status == psutil.CONN_LISTEN]
    assert ("127.0.0.1", ui.port) in listening
    assert {address.ip for address in listening} == {"127.0.0.1"}
    assert "telemetry:\n  enabled: false" in ui.ask("{instance{info}}")["instance"]["info"]
    assert "max_concurrent_runs: 3" in ui.ask("{instance{info}}")["instance"]["info"]
    assert "already running" in pave("ui", folder).err


def test_the_pages_show_the_lineage_the_tables_and_the_runs_of_the_command_line(ui):
    with browsing(ui.url) as (page, elsewhere):
        open_lineage(page)
        page.goto("/assets/warehouse")
        for text in (ASSETS["warehouse"].description, "available_time", "Row count"):
            page.get_by_text(text).first.wait_for()
        page.goto("/runs")
        page.get_by_text("mortality-4h|pave").first.wait_for()
    assert elsewhere == []


def test_a_real_tick_builds_what_is_stale(ui, folder):
    [run] = finished(ui, "refresh", "dagster/schedule_name")
    assert (run["status"], run["pave/because"]) == ("SUCCESS", "report: report.html was deleted")
    assert not not_fresh(folder)


def test_an_added_cohort_is_built_with_its_models_and_a_malformed_one_is_removed(ui, folder):
    before = outputs(folder)
    add_partition(ui, "cohort", "../junk")
    until(lambda: "'../junk' is not a cohort key" in ticks(ui, "build_added_partitions"), "the refusal")
    add_partition(ui, "cohort", "mortality-5h")
    assert [run["status"] for run in finished(ui, "refresh", "dagster/sensor_name")] == ["SUCCESS"]
    changed = {name for name, identity in outputs(folder).items() if identity != before.get(name)}
    assert "cohorts/mortality-5h/models/pave/patterns.parquet" in changed
    assert_only_touches(changed, "mortality-5h")
    assert not list(folder.parent.rglob("*junk*"))
    keys = ui.ask('{assetNodeOrError(assetKey:{path:["event_streams"]}){...on AssetNode{partitionKeys}}}')
    assert sorted(keys["assetNodeOrError"]["partitionKeys"]) == ["mortality-4h", "mortality-5h", "sepsis2-6h"]


def test_a_stale_result_fails_its_check_until_it_is_materialized(ui, folder):
    def verdict():
        query = """{assetCheckExecutions(assetKey:{path:["event_streams"]},checkName:"up_to_date",limit:1)
            {evaluation{success description}}}"""
        return ui.ask(query)["assetCheckExecutions"][0]["evaluation"] or {}

    (folder / "cohorts/mortality-5h/events.parquet").unlink()
    stale = {"success": False, "description": "cohorts/mortality-5h/events.parquet was deleted"}
    until(lambda: verdict() == stale, "the failed check")
    assert materialize(ui, "trained_model", "mortality-5h|pave", "by-hand") == "SUCCESS"
    assert (folder / "cohorts/mortality-5h/events.parquet").exists()
    until(lambda: verdict().get("success"), "the passed check")


def test_a_real_tick_skips_with_a_reason(ui):
    reasons = ("Nothing is stale", "Another run is building")
    until(lambda: any(reason in ticks(ui, "refresh_what_is_stale") for reason in reasons), "a skipped tick")


def test_materialize_all_is_accepted(ui):
    query = """mutation($all:LaunchBackfillParams!){launchPartitionBackfill(backfillParams:$all)
        {__typename ...on PythonError{message}}}"""
    answer = ui.ask(
        query, all={"assetSelection": [{"path": [name]} for name in ASSETS], "allPartitions": True}
    )
    assert answer["launchPartitionBackfill"] == {"__typename": "LaunchBackfillSuccess"}


def test_ctrl_c_leaves_no_process_behind(ui):
    family = ui.process.children(recursive=True)
    ui.process.send_signal(signal.SIGINT)
    assert ui.process.wait(PATIENCE) == 0
    survivors = psutil.wait_procs(family, timeout=5)[1]
    assert set(of_the_living(survivors, psutil.Process.status)) <= {psutil.STATUS_ZOMBIE}
    assert "Traceback" not in ui.log.read_text()
    assert ui.url in ui.log.read_text()


def test_a_taken_port_is_named(study):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "Choose another port" in pave("ui", study, "--port", taken.getsockname()[1]).err


def test_dagster_dev_works_from_a_checkout_and_finds_what_was_built(study, tmp_path):
    for name in ("pyproject.toml", "dagster.yaml"):
        shutil.copy(ROOT / name, tmp_path)
    environment = {name: value for name, value in os.environ.items() if name != "DAGSTER_HOME"}
    environment["DAGSTER_DISABLE_TELEMETRY"] = "1"
    command = [sys.executable, "-m", "dagster", "dev"]
    with serving(
        command, tmp_path / "log", cwd=tmp_path, env=environment | {"PAVE_STUDY": str(study)}
    ) as dev:
        assert dev.assets() >= {"CHARTEVENTS", *ASSETS}
        query = """{assetNodeOrError(assetKey:{path:["trained_model"]})
            {...on AssetNode{assetMaterializations{partition}}}}"""
        until(lambda: len(dev.ask(query)["assetNodeOrError"]["assetMaterializations"]) == 2, "both models")
        assert "telemetry:\n  enabled: false" in dev.ask("{instance{info}}")["instance"]["info"]
