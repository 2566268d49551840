"""Downloads, from a stand-in for the hub on this machine."""

import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import growhead
import pytest
from growhead.configs.defaults import QUALITIES, REVISIONS
from growhead.models.backbones.hub import DownloadError
from helpers import GROWHEAD, call, shared_data, write_photos
from tiny_transformers import write_transformer


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        path = self.server.folder / self.path.partition("?")[0].rpartition("/")[2]
        content = path.read_bytes() if path.is_file() else b""
        wanted = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        content = content[int(wanted[1]) : int(wanted[2]) + 1] if wanted else content
        self.send_response(404 if not content else 206 if wanted else 200)
        self.send_header("X-Repo-Commit", self.server.commit)
        self.send_header("ETag", hashlib.sha1(f"{self.server.commit}{path.name}".encode()).hexdigest())
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        return content

    def do_GET(self):
        self.server.sent += self.wfile.write(self.do_HEAD())

    def log_message(self, *arguments):
        pass


def test_only_the_image_tower_is_downloaded_once_for_each_revision(tmp_path):
    photos = write_photos(tmp_path / "p", ["red", "blue"])
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        environment = {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HOME": str(tmp_path / "hf")}
        environment |= {"HF_HUB_CACHE": str(tmp_path / "hf"), "NO_PROXY": "127.0.0.1"}

        def network_of(name):
            hub.sent = 0
            call(*GROWHEAD, "learn", tmp_path / name, photos, "--backbone=hf://owner/tiny", **environment)
            return growhead.load(tmp_path / name).info()["networks"][0]

        hub.folder, hub.commit = write_transformer(tmp_path / "first", "siglip"), "a" * 40
        first = network_of("one")
        assert 100_000 < hub.sent < (hub.folder / "model.safetensors").stat().st_size / 4
        assert network_of("two") == first and hub.sent < 1000
        hub.folder, hub.commit = write_transformer(tmp_path / "second", "siglip", seed=1), "b" * 40
        pushed_again = network_of("three")
        hub.shutdown()
    assert (first["revision"], pushed_again["revision"]) == ("a" * 40, "b" * 40)
    assert first["identity"] != pushed_again["identity"]


def test_the_default_backbones_are_pinned():
    assert all(len(REVISIONS[quality.backbone]) == 40 for quality in QUALITIES.values())


def test_real_photos_in_a_growing_folder(tmp_path, cli):
    caltech, model = shared_data("caltech101"), tmp_path / "m"
    for count in (8, 16):
        for name in ("camera", "dolphin", "laptop"):
            (tmp_path / "p" / name).mkdir(parents=True, exist_ok=True)
            for photo in sorted((caltech / "train" / name).iterdir())[:count]:
                (tmp_path / "p" / name / photo.name).write_bytes(photo.read_bytes())
        try:
            result = growhead.learn(model, tmp_path / "p", quality="fast")
        except DownloadError as error:
            pytest.skip(f"the weights cannot be downloaded here: {error}")
        assert set(result.photos.values()) == {8}
    figures = json.loads(cli("evaluate", model, tmp_path / "p", "--json").out)
    opened = growhead.load(model)
    own = [answer.label for answer in opened.predict(caltech / "test/dolphin")]
    tiles = sorted(shared_data("tiles").glob("test/*/*"))[::10]
    assert figures["accuracy"] == 1 and own.count("dolphin") >= 0.9 * len(own)
    assert sum(answer.unknown for answer in opened.predict(tiles)) >= 0.9 * len(tiles)
