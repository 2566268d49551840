"""`history`, `undo`, `relabel`, `remove` and `merge`."""

import io
import json
import random
import shutil

import growhead
import numpy as np
import pytest
from growhead import GrowheadError
from growhead.models.statistics import Statistics
from growhead.pipeline.data import reading
from growhead.pipeline.data.inputs import as_examples
from growhead.pipeline.store.ledger import keyed_digests, read_ledger
from helpers import COLOURS, ROOT, assert_same_answers, batch, snapshot
from tiny_transformers import SIZE, write_transformer


def same(first, second, calibration=True):
    assert_same_answers(growhead.load(first), growhead.load(second), calibration)


def features_of(model, images):
    return np.hstack(growhead.load(model).classifier.networks[0](images)).astype(float)


def test_history_lists_updates_whose_ids_never_return(learn, tmp_path, cli):
    model = tmp_path / "m"
    first = learn(model, batch(["red", "green"]), note="from the\nshop").update
    dropped = learn(model, batch(["blue"])).update
    assert f"Rolled back update {dropped}, which learned 10 photos" in cli("rollback", model).out
    again = learn(model, batch(["blue"])).update
    listed = json.loads(cli("history", model, "--json").out)
    assert [each["id"] for each in listed] == [first, again] and again != dropped
    assert (listed[0]["note"], listed[0]["photos"]) == ("from the\nshop", {"green": 10, "red": 10})
    assert growhead.load(model).version == "003" and "from the shop" in cli("history", model).out


@pytest.mark.parametrize("seed", range(4))
def test_random_edits_equal_a_model_that_learned_only_what_is_left(seed, learn, tmp_path):
    choices, model = random.Random(seed), tmp_path / "edited"
    held = {}  # by update, a list of (class, images)

    def add(folder, number):
        parts = [(name, batch([name], 7, number)[0]) for name in choices.sample(sorted(COLOURS), 2)]
        held[learn(folder, joined(parts), force=True).update] = parts

    def joined(parts):
        return np.concatenate([images for _, images in parts]), [name for name, images in parts for _ in images]

    add(model, 100)
    for step in range(10):
        action, update = choices.choice(["learn", "merge", "undo", "relabel", "remove"]), choices.choice(list(held))
        name, classes = choices.choice(held[update])[0], growhead.load(model).classes
        if action == "undo" and len(held) > 1:
            growhead.undo(model, update)
            del held[update]
        elif action == "relabel":
            other = choices.choice(sorted({*COLOURS, "new"} - {name}))
            growhead.relabel(model, update, name, other)
            held[update] = [(other if own == name else own, images) for own, images in held[update]]
        elif action == "remove" and len(classes) > 2:
            growhead.remove(model, name)
            held = {key: kept for key, parts in held.items() if (kept := [p for p in parts if p[0] != name])}
        elif action == "merge":
            add(tmp_path / f"site{step}", step)
            growhead.merge(model, tmp_path / f"site{step}")
        else:
            add(model, step)
    learn(tmp_path / "once", joined([part for parts in held.values() for part in parts]))
    same(model, tmp_path / "once", calibration=False)
    assert {each["id"] for each in growhead.history(model)} == set(held)


def test_confidence_and_the_cut_follow_undo_and_relabel(learn, tmp_path):
    edited, clean = tmp_path / "edited", tmp_path / "clean"
    learn(edited, batch(["red", "green"]))
    junk = learn(edited, batch(["cyan"])).update
    misfiled = learn(edited, batch({"red": "blue"}, seed=1), force=True).update
    growhead.undo(edited, junk)
    growhead.relabel(edited, misfiled, "red", "blue")
    learn(clean, batch(["red", "green"]))
    learn(clean, batch(["blue"], seed=1))
    same(edited, clean)


@pytest.mark.parametrize("command", ["undo", "remove"])
def test_nothing_that_is_left_tells_erased_photos_from_strangers(command, learn, tmp_path):
    model, erased, strangers = tmp_path / "m", batch(["cyan"]), batch(["cyan"], seed=1)
    learn(model, batch(["red", "green"]))
    update = learn(model, erased).update
    learn(model, batch(["blue"]))
    key = growhead.load(model).stage.manifest.updates[1].key
    read = reading.read(as_examples(erased), SIZE, growhead.load(model).stage.manifest.pixel_format)
    digests = [digest.tobytes() for digest in keyed_digests(key, read.pixel_digests)]

    def traces():
        """How far the photos' differences stick out of each stored scatter's span, relative to strangers'."""
        shares = []
        for path in model.rglob("statistics.npz"):
            values, vectors = np.linalg.eigh(Statistics.from_arrays(dict(np.load(path))).scatter)
            null_space = vectors[:, values < 1e-7 * values[-1]]
            own, other = (np.diff(features_of(model, each[0]), axis=0) @ null_space for each in (erased, strangers))
            shares.append(np.linalg.norm(own) / np.linalg.norm(other))
        stored = b"".join(snapshot(model).values())
        return min(shares), sum(digest in stored for digest in digests)

    share, found = traces()
    assert share < 0.01 and found == 10
    growhead.undo(model, update) if command == "undo" else growhead.remove(model, "cyan")
    share, found = traces()
    assert share > 0.7 and found == 0
    with pytest.raises(GrowheadError, match="no earlier version"):
        growhead.rollback(model)


def test_running_a_killed_undo_again_finishes_the_erasing(learn, tmp_path, cli, monkeypatch):
    learn(tmp_path / "m", batch(["red", "green"]))
    update = learn(tmp_path / "m", batch(["blue"])).update
    with monkeypatch.context() as killed_before:
        killed_before.setattr("growhead.pipeline.store.pusher.prune", lambda model: None)
        growhead.undo(tmp_path / "m", update)
    assert "already been undone" in cli("undo", tmp_path / "m", update, status=2).err
    assert [path.name for path in (tmp_path / "m/versions").iterdir()] == ["003"]


def test_no_stored_row_is_a_photos_features(learn, tmp_path):
    photos = batch(["red"], 12)
    learn(tmp_path / "m", photos)
    [summary] = read_ledger(growhead.load(tmp_path / "m").stage)[0].summaries.values()
    deviations = features_of(tmp_path / "m", photos[0]) - summary.mean
    np.testing.assert_allclose(summary.factor.T @ summary.factor, deviations.T @ deviations, atol=0.01)
    rows, own = (each / np.linalg.norm(each, axis=1, keepdims=True) for each in (summary.factor, deviations))
    assert np.abs(rows @ own.T).max() < 0.95


def test_an_update_too_large_for_summaries_is_undone_and_removed_too(learn, tmp_path, monkeypatch):
    for name in ("BUDGET", "FEWEST_PER_CLASS"):
        monkeypatch.setattr(f"growhead.pipeline.learners.sampling.{name}", 8)
    learn(tmp_path / "m", batch(["red", "green", "cyan"], 20))
    growhead.undo(tmp_path / "m", learn(tmp_path / "m", batch(["blue"], 20)).update)
    growhead.remove(tmp_path / "m", "cyan")
    learn(tmp_path / "clean", batch(["red", "green"], 20))
    same(tmp_path / "m", tmp_path / "clean", calibration=False)


def test_a_terminal_is_asked_first(learn, tmp_path, cli, monkeypatch):
    learn(tmp_path / "m", batch(["red", "green"]))
    update, before = learn(tmp_path / "m", batch(["blue"])).update, snapshot(tmp_path / "m")

    def typing(text):
        monkeypatch.setattr("sys.stdin", type("Terminal", (io.StringIO,), {"isatty": lambda self: True})(text))

    typing("\n")
    assert "10 photos of 'blue'" in cli("undo", tmp_path / "m", update, status=2).err
    assert snapshot(tmp_path / "m") == before
    typing("y\n")
    assert "2 classes" in cli("undo", tmp_path / "m", update).out
    assert "already been undone" in cli("undo", tmp_path / "m", update, status=2).err


def test_merging_in_any_order_and_again_equals_one_fit(learn, tmp_path):
    north, south = tmp_path / "north", tmp_path / "south"
    updates = [batch(["red", "green"]), batch(["red", "blue"], seed=1), batch(["yellow"])]
    learn(north, updates[0])
    learn(south, updates[1])
    growhead.merge(tmp_path / "one way", north, south)
    later = learn(south, updates[2]).update
    growhead.merge(tmp_path / "one way", north, south)
    growhead.merge(tmp_path / "other way", south, north)
    for photos in updates:
        learn(tmp_path / "joint", photos)
    for name in ("one way", "other way"):
        same(tmp_path / name, tmp_path / "joint")
    assert growhead.load(tmp_path / "one way").info()["photos"] == {"green": 10, "red": 20, "blue": 10, "yellow": 10}
    growhead.undo(south, later)
    assert "yellow" not in growhead.merge(tmp_path / "one way", south)


def test_unlike_models_are_not_merged(learn, tmp_path):
    learn(tmp_path / "a", batch(["red"]))
    others = {
        "--quantization is auto and none": {"quantization": "none"},
        "--backbone is": {"backbone": write_transformer(tmp_path / "other", "dinov2", seed=1)},
        "--head is gaussian and nearest_mean": {"head": "nearest_mean"},
        "--interpolation is bilinear and bicubic": {"interpolation": "bicubic"},
        "--allow_similar_names": {},
    }
    for number, (message, options) in enumerate(others.items()):
        learn(tmp_path / str(number), batch({"Red": "blue"}), **options)
        with pytest.raises(GrowheadError, match=message):
            growhead.merge(tmp_path / "both", tmp_path / "a", tmp_path / str(number))
    assert not snapshot(tmp_path / "both")


@pytest.mark.parametrize("kind", ["analytic", "trained"])
def test_an_older_format_is_one_update_that_cannot_be_split(kind, tmp_path):
    model = shutil.copytree(ROOT / "tests/fixtures/format_2" / kind, tmp_path / "m")
    [old] = growhead.history(model)
    with pytest.raises(GrowheadError, match="cannot forget exactly|cannot be split"):
        growhead.remove(model, "red")
    if kind == "trained":
        with pytest.raises(GrowheadError, match="cannot forget exactly"):
            growhead.undo(model, old["id"])
        with pytest.raises(GrowheadError, match="its network was trained"):
            growhead.merge(tmp_path / "both", model)
        return
    images = batch(["red", "yellow"])[0]
    before = growhead.load(model).probabilities(images)
    growhead.undo(model, growhead.learn(model, batch(["blue"])).update)
    np.testing.assert_allclose(growhead.load(model).probabilities(images), before, atol=0.02)
