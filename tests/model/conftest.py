import numpy as np
import pyarrow as pa
import pytest

from pave_model import cross_validate, load_rounds
from tests.model.cohorts import SMALL, cohort


@pytest.fixture(scope="session")
def stream_data():
    lengths = np.random.default_rng(0).integers(8, 30, 240)
    lengths[[4, 5, 6]] = 0, 0, 1
    return cohort(lengths)


@pytest.fixture(scope="session")
def trained_folder(stream_data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    cross_validate("pave", stream_data, SMALL, folder)
    return folder


@pytest.fixture
def set_cores():
    before = pa.cpu_count()
    yield pa.set_cpu_count
    pa.set_cpu_count(before)


@pytest.fixture
def first_round(trained_folder):
    return load_rounds(trained_folder, "cpu")[0].model
