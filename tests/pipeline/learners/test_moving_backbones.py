"""A closed-form head on a backbone that is trained: on the first task only, or on every one."""

import growhead
import numpy as np
import pytest
from growhead import GrowheadError
from growhead.models.heads import drift
from growhead.pipeline.data.inputs import as_examples
from helpers import QUICK, TINY, pictures, write_photos


def test_the_scratch_recipe_trains_once_and_then_freezes(tmp_path):
    small = {"dataset": "digits", "tasks": "3x2", "image_size": 8, "adapt_epochs": 1, "backbone": "small"}
    options = small | {"flagfile": "best_scratch_cpu", "features": "patches:16@2,stack1_out@2"}
    results = growhead.run(tmp_path / "run", **options)
    assert results["final_accuracy"] > 0.95 and results["predict_seconds_per_image"] > 0 and results["hardware"]
    assert len({(stage / "extractor.keras").read_bytes() for stage in (tmp_path / "run/stages").iterdir()}) == 1
    assert growhead.run(tmp_path / "other", **options | {"features": ""})["reused_stages"] == 1
    for name in ("m.onnx", "m.keras"):
        growhead.load(tmp_path / "run").export(tmp_path / name)


def test_rotations_of_files_and_arrays_agree(tmp_path):
    from_files = as_examples(write_photos(tmp_path, ["red"], 2)).with_rotations()
    expected = [np.rot90(picture, turn) for turn in range(4) for picture in pictures("red", 2)]
    for turned in (from_files, as_examples((pictures("red", 2), [0, 0])).with_rotations()):
        np.testing.assert_array_equal(turned.pixels(24), expected)
        assert turned.labels.tolist() == [0, 0, 1, 1, 2, 2, 3, 3]


def test_carried_statistics_beat_stale_ones_and_the_trained_head(tmp_path, monkeypatch):
    options = QUICK | {"reuse": True, "epochs": 8, "augment": "none", "precision": "float32"}
    trained = growhead.run(tmp_path / "trained", **options, method="predkd")
    carried = growhead.run(tmp_path / "carried", **options, method="predkd+analytic")
    monkeypatch.setattr(drift, "carry", lambda statistics, sums: statistics)
    stale = growhead.run(tmp_path / "stale", **options, method="predkd+analytic")
    assert carried["final_accuracy"] > max(stale["final_accuracy"], trained["final_accuracy"]) + 0.05
    first = growhead.load(tmp_path / "carried").classes[0]
    growhead.remove(tmp_path / "carried", first, force=True)
    assert len(growhead.learn(tmp_path / "carried", write_photos(tmp_path / "p", ["red"]), epochs=1).classes) == 6


def test_a_backbone_cannot_move_or_change_under_stored_statistics(model, tmp_path):
    photos = write_photos(tmp_path / "p", ["yellow"])
    for change in ({"method": "predkd+analytic"}, {"flips": True}, {"features": "stack1_out"}):
        with pytest.raises(GrowheadError, match="cannot change this"):
            growhead.learn(model, photos, **change)
    for options, message in [
        ({"rotations": True}, "needs --adapt_epochs"),
        ({"method": "predkd", "adapt_epochs": 1}, "needs --method=analytic, alone"),
        ({"method": "joint+analytic"}, "stands alone"),
        ({"features": "a@b"}, "expected LAYER"),
    ]:
        with pytest.raises(GrowheadError, match=message):
            growhead.learn(tmp_path / "new", photos, **TINY, **options)
