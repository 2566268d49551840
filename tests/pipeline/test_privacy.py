"""Nothing leaves the machine, and nothing is left lying about."""

import sys

from helpers import call, write_photos
from tiny_transformers import write_transformer

WATCHED = """
import sys
connections = []
watched = "socket.connect", "socket.getaddrinfo"
sys.addaudithook(lambda event, details: event in watched and connections.append(details))
from growhead.pipeline.cli.main import main
for command in sys.argv[1:]:
    assert main(command.split()) == 0
assert not connections, connections
"""


def test_everyday_commands_open_no_connection_and_write_only_their_outputs(tmp_path):
    home, work = tmp_path / "home", tmp_path / "work"
    (home / "temp").mkdir(parents=True)
    write_photos(work / "photos", ["red", "blue"])
    write_transformer(work / "backbone", "siglip")
    commands = ["learn m photos --backbone=backbone", "predict m photos", "evaluate m photos"]
    commands += ["export m m.onnx", "export m m.keras"]
    places = {"HOME": str(home), "TMPDIR": str(home / "temp"), "XDG_CACHE_HOME": str(home / ".cache")}
    # ONNX Runtime reports from C++, which no hook sees. It writes a device id first, which the listing would show.
    call(sys.executable, "-c", WATCHED, *commands, cwd=work, ORT_DISABLE_TELEMETRY="", **places)
    assert [path for path in home.rglob("*") if path.is_file() and home / ".cache/growhead" not in path.parents] == []
    assert {path.name for path in work.iterdir()} == {"photos", "backbone", "m", "m.onnx", "m.keras"}
