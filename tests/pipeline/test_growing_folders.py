"""Learning a folder again after adding to it."""

import stat

import growhead
import numpy as np
import pytest
from growhead import GrowheadError
from helpers import assert_same_answers, batch, snapshot, write_photos
from PIL import Image

CLASSES = ["red", "green", "blue"]


def test_only_new_photos_count(learn, tmp_path):
    for step in range(3):
        result = learn(tmp_path / "grown", write_photos(tmp_path / "p", CLASSES, 6, seed=step))
        assert result.photos == dict.fromkeys(sorted(CLASSES), 6)
    learn(tmp_path / "once", tmp_path / "p")
    assert_same_answers(growhead.load(tmp_path / "grown"), growhead.load(tmp_path / "once"), calibration=False)
    assert learn(tmp_path / "grown", tmp_path / "p").update is None


def test_a_few_new_photos_wait_so_that_no_difference_of_versions_is_a_photo(learn, tmp_path, capsys):
    learn(tmp_path / "m", write_photos(tmp_path / "p", CLASSES))
    before = snapshot(tmp_path / "m")
    result = learn(tmp_path / "m", write_photos(tmp_path / "p", ["red"], 1, seed=1))
    assert (result.update, result.waiting) == (None, {"red": 1}) and snapshot(tmp_path / "m") == before
    assert "Not learned yet: 'red'" in capsys.readouterr().err
    assert learn(tmp_path / "m", write_photos(tmp_path / "p", ["red"], 4, seed=2)).photos == {"red": 5}


def test_copies_that_differ_only_in_bytes_are_one_photo(learn, tmp_path):
    (tmp_path / "p/red").mkdir(parents=True)
    Image.fromarray(batch(["red"], 1)[0][0]).save(tmp_path / "photo.jpg")
    for index in range(5):
        (tmp_path / f"p/red/{index}.jpg").write_bytes((tmp_path / "photo.jpg").read_bytes() + bytes(index))
    with pytest.raises(GrowheadError, match="fewer than 5 distinct photos"):
        learn(tmp_path / "m", tmp_path / "p")


def test_statistics_are_for_their_owner_and_in_no_export(learn, tmp_path):
    learn(tmp_path / "m", batch(CLASSES))
    for name in ("statistics", "updates", "digests"):
        assert stat.S_IMODE((tmp_path / f"m/versions/001/{name}.npz").stat().st_mode) == 0o600
    exported = growhead.load(tmp_path / "m").export(tmp_path / "m.onnx").read_bytes()
    triangle = np.load(tmp_path / "m/versions/001/statistics.npz")["triangles"]
    assert all(triangle[1:5].astype(dtype).tobytes() not in exported for dtype in ("float32", "float64"))
    assert len(exported) - (tmp_path / "m/versions/001/extractor.onnx").stat().st_size < 4 * triangle.size / 2
