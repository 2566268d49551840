import shutil
import unicodedata

import growhead
import numpy as np
import pytest
from growhead import GrowheadError
from helpers import TINY, assert_same_answers, pictures, snapshot, write_photos

PROBE = np.concatenate([pictures(colour, 2, seed=9) for colour in ("red", "green", "blue", "yellow")])


def labels(model, images=PROBE[::2]):
    return [answer.label for answer in growhead.load(model).predict(images, unknown=False)]


def test_a_class_is_added_after_the_old_photos_are_gone(model, tmp_path, cli):
    printed = cli("learn", model, write_photos(tmp_path / "march", ["yellow"])).out
    assert "Forgetting was not measured" in printed and "yellow" in printed
    assert labels(model) == ["red", "green", "blue", "yellow"]
    assert growhead.load(model).info()["settings"]["image_size"] == 16


@pytest.mark.parametrize("head", ["nearest_mean", "gaussian", "fecam", "ranpac"])
def test_updates_in_any_order_equal_one_fit(head, tmp_path):
    options = TINY | {"head": head} | ({"projection_width": 64} if head == "ranpac" else {})
    for seed, colours in enumerate((["red"], ["red", "blue"], ["green"])):
        write_photos(tmp_path / "all", colours, seed=seed)
        growhead.learn(tmp_path / "steps", write_photos(tmp_path / str(seed), colours, seed=seed), **options)
    growhead.learn(tmp_path / "once", tmp_path / "all", **options)
    steps, once = (growhead.load(tmp_path / name) for name in ("steps", "once"))
    assert steps.info()["photos"] == once.info()["photos"] == {"red": 20, "blue": 10, "green": 10}

    assert_same_answers(steps, once, calibration=False)


def test_a_learned_batch_changes_nothing_however_it_is_dressed(model, tmp_path, cli):
    before = snapshot(model)
    again = write_photos(tmp_path / "again", {"red": "red", "sky": "blue"})
    (again / "red" / "holiday_0_0.png").rename(again / "red" / "renamed.png")
    shutil.copy(again / "red" / "renamed.png", again / "red" / "copy.png")
    (again / "red" / "broken.jpg").write_text("?")
    printed = cli("learn", model, again)
    assert "Nothing changed" in printed.out and "already learned as 'blue'" in printed.err
    assert snapshot(model) == before
    assert growhead.learn(model, write_photos(again, ["yellow"])).photos == {"yellow": 10}


def test_similar_names(model, tmp_path):
    photos = write_photos(tmp_path / "p", {"Red": "yellow"})
    with pytest.raises(GrowheadError, match="'Red' and 'red' differ only by case"):
        growhead.learn(model, photos)
    assert growhead.learn(model, photos, allow_similar_names=True).added == ["Red"]
    growhead.rename(model, "blue", "bleué")
    decomposed = write_photos(tmp_path / "q", {unicodedata.normalize("NFD", "bleué "): "blue"}, seed=1)
    assert growhead.learn(model, decomposed).added == []


def test_refusals_leave_the_model_as_it_was(model, tmp_path):
    before, few = snapshot(model), write_photos(tmp_path / "few", ["yellow"], 4)
    shutil.copy(few / "yellow/holiday_0_0.png", few / "yellow/copy.png")
    (tmp_path / "empty" / "cyan").mkdir(parents=True)
    cases = [
        (few, {}, "fewer than 5 distinct"),
        (write_photos(tmp_path / "one_more", ["red"], 1, seed=3), {}, "fewer than 5 distinct"),
        (tmp_path / "empty", {}, "Empty class: 'cyan'"),
        (few, {"image_size": 32}, "--image_size was 16, now 32"),
        (few, {"method": "predkd"}, "--method was analytic"),
        (few, {"epoch": 2}, "Did you mean --epochs"),
    ]
    for photos, options, message in cases:
        with pytest.raises(GrowheadError, match=message):
            growhead.learn(model, photos, **options)
    with pytest.raises(GrowheadError, match="MODEL comes first"):
        growhead.learn(few, model)
    assert snapshot(model) == before
    assert growhead.learn(model, few, min_photos=4).photos == {"yellow": 4}


def test_test_photos_show_losses_and_stop_a_harmful_update(model, tmp_path, cli):
    test, before = write_photos(tmp_path / "test", ["red", "green", "blue", "yellow"], seed=5), snapshot(model)
    confusing = tmp_path / "confusing" / "crimson"
    shutil.copytree(test / "red", confusing)
    refusal = cli("learn", model, confusing.parent, f"--test={test}", status=2).err
    assert "'red' would lose" in refusal and snapshot(model) == before
    update = growhead.learn(model, write_photos(tmp_path / "good", ["yellow"]), test=test)
    assert update.test_before == {"blue": 1, "green": 1, "red": 1}
    assert update.test_after == update.test_before | {"yellow": 1} and update.held_out == {"yellow": 1}


def test_rename_remove_and_rollback(model, cli):
    cli("rename", model, "red", "rouge")
    assert labels(model)[0] == "rouge"
    cli("remove", model, "green")
    assert growhead.load(model).classes == ["blue", "rouge"] and labels(model)[::2] == ["rouge", "blue"]
    assert [path.name for path in (model / "versions").iterdir()] == ["003"]
    assert "Pass --allow_similar_names".lower() in cli("rename", model, "blue", "Rouge", status=2).err.lower()
    assert "Did you mean rouge" in cli("remove", model, "roug", status=2).err
    assert "already has" in cli("rename", model, "blue", "rouge", status=2).err
    assert "leave at least one" in cli("remove", model, "blue", "rouge", status=2).err
    cli("rename", model, "blue", "bleu")
    assert "Rolled back renaming 'blue' to 'bleu'" in cli("rollback", model).out
    assert labels(model)[::2] == ["rouge", "blue"]
    assert "no earlier version" in cli("rollback", model, status=2).err


def test_training_methods_learn_and_edit_too(tmp_path):
    model, options = tmp_path / "m", TINY | {"epochs": 25, "learning_rate": 3e-3, "fisher_examples": 8}
    first = growhead.learn(model, write_photos(tmp_path / "a", ["red", "green"], 20), method="predkd+ewc", **options)
    assert first.held_out == {"green": 1, "red": 1}
    growhead.learn(model, write_photos(tmp_path / "b", ["blue", "red"], 20, seed=1))
    before = growhead.load(model).probabilities(PROBE)[:, 1:]
    with pytest.raises(GrowheadError, match="trained weights cannot forget exactly"):
        growhead.remove(model, "green")
    with pytest.raises(GrowheadError, match="trained weights cannot forget exactly"):
        growhead.undo(model, first.update)
    assert growhead.remove(model, "green", force=True) == ["red", "blue"]
    np.testing.assert_allclose(
        growhead.load(model).probabilities(PROBE), before / before.sum(1, keepdims=True), atol=1e-4
    )
    assert growhead.learn(model, write_photos(tmp_path / "c", ["yellow"]), epochs=1).classes == [
        "red",
        "blue",
        "yellow",
    ]
    with pytest.raises(GrowheadError, match="every class's photos"):
        growhead.learn(model, write_photos(tmp_path / "d", ["cyan"]), method="joint")


def test_a_run_serves_as_a_model_and_keeps_its_stages(finished_run, tmp_path):
    run, photos = shutil.copytree(finished_run, tmp_path / "run"), write_photos(tmp_path / "p", ["red"])
    stages = snapshot(run / "stages")
    with pytest.raises(GrowheadError, match="--start_from"):
        growhead.learn(run / "stages/001", photos)
    assert len(growhead.learn(tmp_path / "new", photos, start_from=run / "stages/001").classes) == 3
    assert growhead.rename(run, growhead.load(run).classes[0], "first")[0] == "first"
    assert "first" not in growhead.rollback(run) and snapshot(run / "stages") == stages
