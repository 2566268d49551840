"""What `learn` finds while the photos exist, and what a model says that it does not know."""

import csv
import json
import shutil

import growhead
import numpy as np
import pytest
from growhead import GrowheadError
from helpers import ROOT, batch, pictures, snapshot, write_photos

CLASSES = ["red", "green", "blue"]


def unknown_share(model, images, **options):
    return np.mean([answer.unknown for answer in growhead.load(model).predict(images, **options)])


@pytest.mark.parametrize("classes", [["red"], CLASSES])
def test_photos_like_no_class_are_unknown_across_updates(classes, learn, tmp_path):
    for name in classes:
        learn(tmp_path / "m", batch([name], 30))
    own, foreign = batch(classes, 60, seed=1)[0], pictures("cyan", 20)
    assert unknown_share(tmp_path / "m", own) <= 0.03 and unknown_share(tmp_path / "m", foreign) == 1
    assert unknown_share(tmp_path / "m", foreign, unknown=False) == 0
    assert 0.15 < unknown_share(tmp_path / "m", own, unknown_rate=0.4) < 0.65


def test_unknown_stands_beside_a_class_of_that_name(learn, tmp_path, cli):
    learn(tmp_path / "m", batch({"unknown": "red", "green": "green"}, 20))
    photos = write_photos(tmp_path / "p", ["red", "blue"], 1, seed=1)
    foreign, own = growhead.load(tmp_path / "m").predict(photos)
    assert (own.label, own.unknown, foreign.label, foreign.unknown) == ("unknown", False, "unknown", True)
    rows = list(csv.DictReader(cli("predict", tmp_path / "m", photos).out.splitlines()))
    assert [float(row["confidence"]) > 0.5 for row in rows] == [False, True]


def test_info_says_what_a_model_can_tell(learn, tmp_path, cli):
    learn(tmp_path / "m", batch(["red"]))
    assert "Confidences are not calibrated" in cli("info", tmp_path / "m").out
    assert growhead.load(ROOT / "tests/fixtures/format_2/analytic").info()["detects_unknowns"]
    assert "cannot tell a photo that is like no class" in cli("info", ROOT / "tests/fixtures/format_2/trained").out


def test_evaluate_counts_confusions_and_folders_that_are_no_class(learn, tmp_path):
    learn(tmp_path / "m", batch(CLASSES, 20))
    figures = growhead.load(tmp_path / "m").evaluate(batch({"red": "red", "blue": "green", "other": "cyan"}, 4, seed=1))
    assert figures["confusion"] == {"blue": {"green": 4}, "red": {"red": 4}}
    assert (figures["accuracy"], figures["rejected"], figures["foreign_rejected"]) == (0.5, 0, 1)


def test_near_copies_do_not_flatter_the_held_out_figure(learn, tmp_path):
    """The labels are arbitrary, so the honest figure is that of a coin."""
    random = np.random.default_rng(0)
    scenes = np.kron(random.integers(20, 236, (40, 6, 6, 3)), np.ones((1, 4, 4, 1)))
    copies = np.uint8(np.repeat(scenes, 4, axis=0) + random.integers(-8, 9, (160, 24, 24, 3)))
    result = learn(tmp_path / "m", (copies, np.repeat(["a", "b"], 80)))
    assert np.mean(list(result.held_out.values())) < 0.75
    frames = np.uint8(scenes[:1] + random.integers(-8, 9, (30, 24, 24, 3)))
    assert learn(tmp_path / "m", (frames[:, ::-1], ["video"] * 30)).held_out == {"video": None}


def test_calibration_does_not_depend_on_the_order_of_updates(learn, tmp_path):
    updates = [batch({name: "red"}, 15, seed) for seed, name in enumerate("abc")]
    for name, order in (("forward", updates), ("backward", updates[::-1])):
        for photos in order:
            learn(tmp_path / name, photos)
    forward, backward = (growhead.load(tmp_path / name) for name in ("forward", "backward"))
    images = pictures("red", 30, seed=9)
    np.testing.assert_allclose(forward.probabilities(images), backward.probabilities(images)[:, ::-1], atol=0.01)
    assert forward.probabilities(images).max(1).mean() < 0.7


def test_mislabelled_photos_are_listed_and_their_names_not_stored(learn, tmp_path, cli):
    photos = write_photos(tmp_path / "p", CLASSES, 20)
    stray = shutil.move(photos / "red/holiday_0_3.png", photos / "blue/stray.png")
    learn(tmp_path / "m", batch(["yellow"]))
    before = snapshot(tmp_path / "m")
    assert "stray.png" in cli("learn", tmp_path / "m", photos, "--dry_run").out and snapshot(tmp_path / "m") == before
    first = json.loads(cli("learn", tmp_path / "m", photos, "--json").out)["suspects"][0]
    assert (first["path"], first["label"], first["likely"]) == (str(stray), "blue", "red")
    assert b"stray" not in b"".join(snapshot(tmp_path / "m").values())


def test_a_batch_in_the_wrong_folder_is_stopped_and_a_twin_class_is_named(learn, tmp_path):
    learn(tmp_path / "m", batch(CLASSES, 20))
    before, misfiled = snapshot(tmp_path / "m"), batch({"red": "blue"}, seed=1)
    with pytest.raises(GrowheadError, match="photos of 'red' look like another class, such as 'blue'"):
        learn(tmp_path / "m", misfiled)
    assert snapshot(tmp_path / "m") == before
    [confusion] = learn(tmp_path / "m", batch({"lime": "green"}, 20, seed=1)).confusions
    assert (confusion.label, confusion.taken_for) == ("lime", "green")
    assert learn(tmp_path / "m", misfiled, force=True).photos == {"red": 10}
