import re
import shutil
import sys
import zipfile

import pytest
from helpers import ROOT, call, linked_environment


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    """A repository of the working tree, in a folder that is not called growhead."""
    folder = tmp_path_factory.mktemp("source") / "some name"
    shutil.copytree(ROOT, folder, ignore=shutil.ignore_patterns(".*", "runs", "build", "*.egg-info", "__pycache__"))
    for command in (["init"], ["add", "."], ["-c", "user.name=t", "-c", "user.email=t@example.org", "commit", "-m."]):
        call("git", *command, cwd=folder)
    return folder


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_installed_command_works_beside_a_users_models_py(source, checkout, tmp_path):
    requirement = f"git+{checkout.as_uri()}"
    if source == "wheel":
        call(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, checkout)
        requirement = next(tmp_path.glob("*.whl"))
        packed = set(zipfile.ZipFile(requirement).namelist())
        folders = ("configs", "losses", "metrics", "models", "pipeline")
        files = (path for name in folders for path in (checkout / name).rglob("*.*"))
        assert {f"growhead/{path.relative_to(checkout)}" for path in files} <= packed
    python = linked_environment(tmp_path / "env", lambda name: "growhead" not in name)
    call(python, "-m", "pip", "install", "--no-deps", "--no-compile", requirement)
    (tmp_path / "models.py").write_text("raise ImportError('the user has a models.py')")
    shorter = ["--tasks=2x2", "--epochs=2"]
    done = call(python.with_name("growhead"), "run", "--flagfile=quickstart", *shorter, cwd=tmp_path, PYTHONPATH=".")
    assert "Final accuracy" in done.stdout and (tmp_path / "runs/quickstart/stages/002/teacher").is_dir()
    assert [line for line in re.split(r"[\r\n]", done.stderr) if not re.match(r"Task |Results |\s*$", line)] == []


def test_the_checkout_runs_as_a_module(checkout):
    assert "--flagfile" in call(sys.executable, "-m", "pipeline.run", "run", "--help", cwd=checkout).stdout
