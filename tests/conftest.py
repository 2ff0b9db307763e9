import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="session")
def open_data():
    """The folder of open data sets, named by PAVE_TEST_DATA."""
    folder = Path(os.environ.get("PAVE_TEST_DATA", ROOT.parent / "shared" / "data")).resolve()
    if not folder.is_dir():
        reason = f"no open data at {folder}: set PAVE_TEST_DATA (see docs/development.md)"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    return folder
