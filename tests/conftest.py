import os
import shutil
import signal
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent

# A shell's background jobs ignore Ctrl-C, as would then the processes that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def open_data():
    """The folder of open data sets, named by PAVE_TEST_DATA."""
    folder = Path(os.environ.get("PAVE_TEST_DATA", ROOT.parent / "shared" / "data")).resolve()
    if not folder.is_dir():
        reason = f"no open data at {folder}: set PAVE_TEST_DATA (see docs/development.md)"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    return folder


@pytest.fixture(scope="session")
def built_study(tmp_path_factory):
    """A finished study of 250 synthetic patients. Tests that change it use `study`."""
    from pipelines.synthetic.mimic3 import write_mimic3
    from tests.studies import TINY, pave

    folder = tmp_path_factory.mktemp("built") / "it's [a] study"
    write_mimic3(folder / "data", patients=250)
    (folder / "pave.toml").write_text(TINY)
    result = pave("run", folder)
    assert result.code == 0, result.err
    return folder


@pytest.fixture
def study(built_study, tmp_path):
    """A copy of the finished study."""
    return shutil.copytree(built_study, tmp_path / "it's [a] copy")
