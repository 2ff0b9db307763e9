import subprocess
import sys

import pytest

from pave_model import ModelError, Training
from pave_model.registry import effective_settings


def test_the_defaults_are_the_papers_protocol():
    assert effective_settings("pave", Training(device="cpu")) == {
        "folds": 10,
        "rounds": 10,
        "epochs": 50,
        "patience": None,
        "batch_size": 64,
        "learning_rate": 1e-4,
        "width": 512,
    }


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("folds", 2),
        ("folds", None),
        ("rounds", 11),
        ("epochs", 0),
        ("epochs", True),
        ("patience", 1.5),
        ("batch_size", "64"),
        ("learning_rate", float("nan")),
        ("width", -1),
        ("bins", 0),
        ("device", "gpu"),
    ],
)
def test_a_bad_setting_is_named(field, value):
    with pytest.raises(ValueError, match=f"^{field} must"):
        Training(**{field: value})


def test_an_unknown_model_lists_the_known_ones():
    with pytest.raises(ModelError, match="the models are pave"):
        effective_settings("pav", Training())


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("import pave_model.settings, pave_model.registry, pave_model.errors", "torch numpy pyarrow"),
        ("from pave_model import *; import pave_model.pave.model", "pipelines dagster duckdb pandera"),
    ],
)
def test_imports_stay_light(code, unwanted):
    check = f"{code}; import sys; print(*set({unwanted.split()}) & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", check], text=True).split() == []
