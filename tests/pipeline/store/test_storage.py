import json
import random
import resource
import shutil
import subprocess
import time

import growhead
import numpy as np
import pytest
from growhead import GrowheadError
from growhead.pipeline import machine
from helpers import GROWHEAD, ROOT, call, pictures, snapshot, write_photos

OLD = ["blue", "green", "red"]


def test_kills_leave_a_whole_model_and_no_photo(model, tmp_path, monkeypatch):
    photos, moments = write_photos(tmp_path / "p", ["yellow"]), random.Random(0)
    (tmp_path / "temp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "temp"))
    for _ in range(5):
        with subprocess.Popen([*GROWHEAD, "learn", model, photos], stdout=subprocess.DEVNULL) as process:
            started = time.time()
            while process.poll() is None and (model / "versions").stat().st_mtime < started:
                time.sleep(0.001)
            time.sleep(moments.uniform(0, 0.15))
            process.kill()
        classes = growhead.load(model).classes
        assert classes in (OLD, [*OLD, "yellow"])
        stored = b"".join((snapshot(model) | snapshot(tmp_path / "temp")).values())
        assert b"holiday" not in stored and pictures("yellow", 1)[0, 0].tobytes() not in stored
        if classes != OLD:
            growhead.rollback(model)
    growhead.learn(model, photos)
    assert len(list(model.glob("versions/0*"))) == 2 and not list(model.glob("versions/.partial*"))


def test_a_full_disk_loses_nothing(model, tmp_path):
    before = snapshot(model)
    done = subprocess.run(
        [*GROWHEAD, "learn", model, write_photos(tmp_path / "p", ["yellow"])],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000)),
    )
    assert done.returncode == 1 and "disk is full" in done.stderr and "Traceback" not in done.stderr
    assert snapshot(model) == before


def test_two_learners_at_once_both_land(model, tmp_path):
    commands = [[*GROWHEAD, "learn", model, write_photos(tmp_path / c, [c])] for c in ("yellow", "cyan")]
    processes = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for command in commands]
    assert [process.wait() for process in processes] == [0, 0]
    assert sorted(growhead.load(model).classes) == sorted([*OLD, "yellow", "cyan"])


@pytest.mark.parametrize("name", ["manifest.json", "statistics.npz", "head.npz", "updates.npz", "extractor.onnx"])
@pytest.mark.parametrize("damage", ["cut", "flipped", "deleted"])
def test_damage_is_named_and_rollback_mends_it(model, name, damage):
    growhead.rename(model, "red", "rouge")
    path = model / "versions/002" / name
    content = bytearray(path.read_bytes())
    content[content.find(b"rouge") + 1 or 500] ^= 1
    path.unlink() if damage == "deleted" else path.write_bytes(content[:50] if damage == "cut" else content)
    with pytest.raises(GrowheadError, match=f"{name} is damaged.*growhead rollback"):
        growhead.load(model)
    assert growhead.rollback(model) == OLD


def test_rollback_keeps_the_only_whole_version(model):
    growhead.rename(model, "red", "rouge")
    (model / "versions/001/head.npz").unlink()
    with pytest.raises(GrowheadError, match="damaged"):
        growhead.rollback(model)
    assert "rouge" in growhead.load(model).classes


def test_a_newer_format_asks_for_an_upgrade(model):
    (model / "versions/001/manifest.json").write_text('{"format": 99}')
    with pytest.raises(GrowheadError, match="Upgrade growhead"):
        growhead.load(model)


@pytest.mark.parametrize("name", sorted(f"{p.parent.name}/{p.name}" for p in ROOT.glob("tests/fixtures/format_*/*/")))
def test_stored_models_of_every_format_open_answer_and_learn_on(name, tmp_path):
    stored, kind = (ROOT / "tests/fixtures" / name).parent, name.partition("/")[2]
    model = shutil.copytree(stored / kind, tmp_path / kind)
    expected = json.loads((stored / "expected.json").read_text())
    images = np.broadcast_to(np.uint8(expected["colours"])[:, None, None], (3, 8, 8, 3))
    np.testing.assert_allclose(growhead.load(model).probabilities(images), expected[kind], atol=1e-3)
    before, options = growhead.load(model).classes, {"task": "more"} if kind == "task_heads" else {}
    after = growhead.learn(model, write_photos(tmp_path / "p", ["blue", "cyan"]), **options).classes
    assert after[:-2] == before and after[-1].endswith("cyan")


def test_everyday_commands_do_not_start_keras(model, tmp_path):
    photos = write_photos(tmp_path / "p", ["yellow"])
    for command in (["--help"], ["info", model], ["learn", model, photos], ["predict", model, photos]):
        imports = call(*GROWHEAD, *command, PYTHONPROFILEIMPORTTIME="1").stderr
        assert " keras\n" not in imports or machine.has_cuda_libraries()
