"""Installs into new environments, which borrow this one's libraries but not its copy of the project."""

import ast
import os
import shutil
import subprocess
import sys
import sysconfig
import tomllib
from importlib.metadata import packages_distributions

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from pipelines.planning.graph import ASSETS
from tests.conftest import ROOT
from tests.operations.processes import PATIENCE, serving
from tests.operations.results import small_demo

ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}


def run(*command, cwd):
    done = subprocess.run(
        command, cwd=cwd, env=ENVIRONMENT, capture_output=True, text=True, timeout=2 * PATIENCE
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def install(requirement, folder):
    """Without an index, pip fails unless every declared dependency is met by what is borrowed."""
    run(sys.executable, "-m", "venv", "--without-pip", folder, cwd=folder.parent)
    [packages] = folder.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    pip = [folder / "bin/python", "-m", "pip", "install", "--no-index", "--no-build-isolation"]
    run(*pip, "--no-deps", "--ignore-installed", requirement, cwd=folder)
    run(*pip, "--dry-run", "pave-pipeline[workers]", cwd=folder)
    location = run(folder / "bin/python", "-c", "import pipelines; print(pipelines.__file__)", cwd=folder)
    assert location.startswith(str(packages))
    return folder / "bin/pave"


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree as one commit, so that what git ignores is absent."""
    folder = tmp_path_factory.mktemp("repository")
    for name in run("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    git = [
        "git",
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@example.invalid",
        "-c",
        "commit.gpgsign=false",
    ]
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Test"]):
        run(*git, *arguments, cwd=folder)
    return folder


@pytest.mark.slow
def test_the_demo_and_the_ui_work_from_a_wheel_and_from_a_git_url(repository, tmp_path):
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, cwd=repository)
    [wheel] = tmp_path.glob("*.whl")
    from_wheel = install(wheel, tmp_path / "from-wheel")
    from_git = install(f"git+{repository.as_uri()}", tmp_path / "from-git")
    study = tmp_path / "demo-study"
    assert "SYNTHETIC" in run(from_wheel, *small_demo(study), cwd=tmp_path)
    # The same fingerprints, so the same code and SQL as in the wheel and the checkout.
    assert "up to date" in run(from_git, "demo", cwd=tmp_path)
    assert "Nothing to build" in run(
        sys.executable, "-c", "from pipelines.cli import main; main()", "status", study, cwd=repository
    )
    shutil.rmtree(study / ".dagster")
    for pave in (from_wheel, from_git):
        with serving([pave, "ui", study], tmp_path / "log", cwd=tmp_path, env=ENVIRONMENT) as ui:
            assert ui.assets() >= set(ASSETS)
            ui.process.terminate()
            assert ui.process.wait(PATIENCE) == 0


def test_every_library_that_is_imported_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [lines for extra, lines in project["optional-dependencies"].items() if extra != "dev"]
    declared = {
        canonicalize_name(Requirement(line).name)
        for lines in (project["dependencies"], *extras)
        for line in lines
    }
    # These are the foundations of a declared library, which chooses their versions.
    declared |= {"sqlalchemy", "celery", "kombu", "scipy", "joblib", "threadpoolctl", "markupsafe"}
    imported = set()
    for path in (*ROOT.glob("pipelines/**/*.py"), *ROOT.glob("pave_model/**/*.py")):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                names = [node.module] if isinstance(node, ast.ImportFrom) else [a.name for a in node.names]
                imported |= {name.partition(".")[0] for name in names}
    providers = packages_distributions()
    libraries = imported - sys.stdlib_module_names - {"pipelines", "pave_model"}
    assert {
        name for name in libraries if declared.isdisjoint(map(canonicalize_name, providers[name]))
    } == set()
