import re
import subprocess
from contextlib import ExitStack

import pytest
from growhead.configs.commands import Serving
from growhead.pipeline.server.app import build_app
from growhead.pipeline.server.watching import Watcher
from helpers import GROWHEAD, batch
from starlette.testclient import TestClient


@pytest.fixture
def served(learn, tmp_path):
    learn(tmp_path / "served", batch(["red", "green"], 20))
    return tmp_path / "served"


@pytest.fixture
def client_for(served):
    """The application in this process."""
    with ExitStack() as stack:

        def start(token="", **options):
            watcher = stack.enter_context(Watcher(served, may_be_new=False))
            app = build_app(watcher, Serving(**options), token)
            return stack.enter_context(TestClient(app, "http://localhost:8000"))

        yield start


@pytest.fixture
def address(served, tmp_path, monkeypatch):
    """Of the real command, which must log no upload, write none, and stop quietly."""
    (tmp_path / "temp").mkdir()
    command = ["env", f"TMPDIR={tmp_path / 'temp'}", *GROWHEAD, "serve", served, "--port=0", "--allow_learning"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        yield re.search(r"http://127.0.0.1:\d+/", process.stderr.readline())[0]
        process.terminate()
        log = process.stderr.read()
    assert process.returncode == 0 and all(line.startswith("Now serving") for line in log.splitlines()), log
    assert not list((tmp_path / "temp").iterdir())
