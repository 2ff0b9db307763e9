import base64
import re
import shutil

import dagster as dg
import pytest

from pipelines.orchestration.definitions import build_definitions
from pipelines.orchestration.flagging import flag_stale
from pipelines.orchestration.instance import open_instance
from pipelines.planning.graph import ASSETS
from pipelines.study import Study
from tests.studies import edit_settings, outputs


def verdict(instance, asset):
    key = dg.AssetCheckKey(dg.AssetKey(asset), "up_to_date")
    evaluation = instance.get_latest_asset_check_evaluation_record(key).evaluation
    return evaluation.passed or (evaluation.partition, evaluation.description)


def test_the_check_follows_a_setting_back_and_forth(study):
    with open_instance(Study.open(study)) as instance:
        runs = instance.get_runs_count()
        _, told = flag_stale(Study.open(study), instance, {})
        for _ in range(2):
            edit_settings(study, "[matching]", "[labels]\ndeath_after_exit_hours = 3\n[matching]")
            _, told = flag_stale(Study.open(study), instance, told)
            assert verdict(instance, "trained_model") == (
                "mortality-4h|pave",
                "event_streams mortality-4h changed",
            )
            assert verdict(instance, "warehouse") is True
            edit_settings(study, "[labels]\ndeath_after_exit_hours = 3\n", "")
            _, told = flag_stale(Study.open(study), instance, told)
            assert verdict(instance, "trained_model") is True
        flag_stale(Study.open(study), instance, told)
        assert instance.get_runs_count() == runs + 4


def test_a_lost_history_is_filled_in_from_the_study(study):
    shutil.rmtree(study / ".dagster")
    with open_instance(Study.open(study)) as instance:
        flag_stale(Study.open(study), instance, {})
        assert instance.get_materialized_partitions(dg.AssetKey("labels")) == {"mortality", "sepsis2"}


def materialize(study, asset, key):
    """As the UI does it."""
    job = build_definitions(Study.open(study)).resolve_implicit_global_asset_job_def()
    with open_instance(Study.open(study)) as instance:
        for dimension, part in zip(ASSETS[asset].by, key.split("|"), strict=True):
            instance.add_dynamic_partitions(dimension, [part])
        selection = [dg.AssetKey(asset)]
        return job.execute_in_process(
            instance=instance, partition_key=key, asset_selection=selection, raise_on_error=False
        )


def test_a_pairing_that_does_not_apply_builds_nothing_and_blocks_nothing(study):
    before = outputs(study)
    result = materialize(study, "pattern_contributions", "mortality-4h|lr")
    assert result.success
    assert (
        "does not apply"
        in result.get_asset_materialization_events()[0].materialization.metadata["note"].value
    )
    assert outputs(study) == before


@pytest.mark.parametrize(
    ("asset", "key"),
    [("labels", "../junk"), ("event_streams", "../junk"), ("trained_model", "mortality-4h|../junk")],
)
def test_a_malformed_partition_is_refused_before_it_becomes_a_path(study, asset, key):
    [failure] = materialize(study, asset, key).get_step_failure_events()
    assert "'../junk'" in failure.step_failure_data.user_failure_data.description
    assert not list(study.parent.rglob("*junk*"))


@pytest.mark.parametrize("asset", ["event_streams", "evaluation", "pattern_contributions", "shapley_values"])
def test_an_asset_shows_its_plot(built_study, asset):
    with open_instance(Study.open(built_study)) as instance:
        event = instance.get_latest_materialization_event(dg.AssetKey(asset))
    text = event.asset_materialization.metadata["plot"].value
    assert text.startswith("Synthetic data")
    assert base64.b64decode(re.search(r"base64,(.*)\)", text)[1]).startswith(b"\x89PNG")
