import re
import subprocess
from importlib import metadata

import httpx
import pytest
from helpers import GROWHEAD, ROOT, call, encoded, linked_environment, pictures, write_photos
from packaging.requirements import Requirement
from tiny_transformers import write_transformer


def installed_files(requirements, found):
    """By distribution, of these and of all that they need."""
    for requirement in map(Requirement, requirements):
        if requirement.marker is None or requirement.marker.evaluate({"extra": ""}):
            distribution = metadata.distribution(requirement.name)
            if distribution.name not in found:
                found[distribution.name] = distribution.files
                installed_files(distribution.requires or [], found)
    return found


@pytest.fixture(scope="module")
def files():
    listed = re.findall(r"^\w.*", (ROOT / "requirements-small.txt").read_text(), re.MULTILINE)
    return [file for own in installed_files(listed, {}).values() for file in own]


def test_it_is_under_450_megabytes(files):
    assert sum(file.size or 0 for file in files) < 400e6  # with room for compiled Python


def test_it_learns_predicts_undoes_merges_and_serves_and_says_what_else_needs(files, tmp_path):
    top_level = {file.parts[0] for file in files}
    python = linked_environment(tmp_path / "env", top_level.__contains__)

    def growhead(*arguments, **options):
        return call(python, GROWHEAD[1], *arguments, cwd=tmp_path, **options)

    backbone = f"--backbone={write_transformer(tmp_path / 'tiny', 'siglip')}"
    growhead("learn", "m", write_photos(tmp_path / "first", ["red", "green"]), backbone)
    growhead("learn", "site", write_photos(tmp_path / "other", ["blue"]), backbone)
    update = re.search(r"as update (\w+)", growhead("learn", "m", write_photos(tmp_path / "more", ["cyan"])).stdout)[1]
    growhead("undo", "m", update)
    assert "3 classes" in growhead("merge", "m", "site").stdout
    assert growhead("predict", "m", "other").stdout.count(",blue,") == 10
    growhead("export", "m", "m.onnx")
    for more in (["export", "m", "m.keras"], ["run", "--flagfile=quickstart"], ["report", "m", "--photos=first"]):
        refused = growhead(*more, *["--output_dir=out"] * (more[0] != "export"), check=False)
        assert refused.returncode == 2 and "pip install ." in refused.stderr, refused.stderr

    command = [python, GROWHEAD[1], "serve", tmp_path / "m", "--port=0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            address = re.search(r"http://\S+", server.stderr.readline())[0]
            response = httpx.post(
                f"{address}predict", content=encoded(pictures("red", 1)[0]), trust_env=False, timeout=60
            )
        finally:
            server.terminate()
    assert response.json()[0]["label"] == "red"
