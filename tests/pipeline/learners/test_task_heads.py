import csv
import json
import shutil

import growhead
import numpy as np
import pytest
import tensorflow as tf
from growhead import GrowheadError
from growhead.pipeline.networks.keras_files import load_keras
from helpers import QUICK, TINY, pictures, write_photos
from PIL import Image

BENCHMARK = QUICK | {
    "task_heads": True,
    "tasks": "4,3,3",
    "augment": "none",
    "epochs": 3,
    "reuse": True,
    "learning_rate": 0.01,
}


def write_halves(folder, count, seed):
    """Pictures of two colours side by side, labelled with those that are not blue."""
    folder.mkdir()
    pairs = [("red", "green"), ("red", "blue"), ("green", "blue"), ("blue", "blue")] * count
    for index, pair in enumerate(pairs):
        Image.fromarray(np.hstack([pictures(c, 1, seed + index)[0] for c in pair])).save(folder / f"{index}.png")
    lines = [f"{index}.png,{';'.join(c for c in pair if c != 'blue')}" for index, pair in enumerate(pairs)]
    (folder / "labels.csv").write_text("\n".join(["file,labels", *lines]))
    return folder / "labels.csv"


@pytest.fixture(scope="module")
def three_heads(tmp_path_factory):
    home = tmp_path_factory.mktemp("heads")
    options = TINY | {"epochs": 15, "learning_rate": 0.02, "batch_size": 8}
    growhead.learn(home / "m", write_photos(home / "a", ["red", "blue"]), task="colour", **options)
    tags = write_halves(home / "b", 8, 0)
    update = growhead.learn(
        home / "m",
        tags,
        task="tags",
        epochs=2,
        learning_rate=1e-3,
        test=write_photos(home / "t", ["red", "blue"], seed=1),
    )
    assert update.multi_label and update.test_after == update.test_before == {"colour/blue": 1, "colour/red": 1}
    growhead.learn(home / "m", write_photos(home / "c", {"warm": "yellow", "cold": "cyan"}), task="feel")
    assert not growhead.learn(home / "m", tags, task="tags").photos
    return home / "m"


def test_every_head_answers_each_image(three_heads, tmp_path, cli):
    labels = write_halves(tmp_path / "test", 3, 100)
    rows = list(
        csv.DictReader(cli("predict", three_heads, tmp_path / "test/0.png", tmp_path / "test/3.png").out.splitlines())
    )
    assert [row["task"] for row in rows] == ["colour", "tags", "tags", "feel", "colour", "tags", "feel"]
    assert {rows[1]["label"], rows[2]["label"]} == {"red", "green"} and rows[5]["label"] == "unknown"
    result = json.loads(cli("evaluate", three_heads, labels, "--json").out)
    assert result["task"] == "tags" and result["mean_average_precision"] > 0.95 and result["images"] == 12
    photos = write_photos(tmp_path / "p", ["red", "blue"], seed=4)
    assert "100.0% on 20 photos of the task 'colour'" in cli("evaluate", three_heads, photos).out
    assert "Task tags: 2 labels" in cli("info", three_heads).out


def test_an_export_gives_every_head(three_heads, tmp_path):
    opened, image = growhead.load(three_heads), pictures("red", 1, 7, size=16)
    loaded = tf.saved_model.load(str(opened.export(tmp_path / "served")))
    served = loaded.serve(image.astype("float32"))
    assert [served[f"label_{n}"].numpy()[0].decode() for n in range(3)] == [
        answer.label for answer in opened.predict(image)
    ]
    assert np.sum(served["probabilities_0"]) == pytest.approx(1) == np.sum(served["probabilities_2"])
    opened.export(tmp_path / "m.onnx")


def test_editing_and_mistakes(three_heads, model, tmp_path):
    heads, photos = (
        shutil.copytree(three_heads, tmp_path / "heads"),
        write_photos(tmp_path / "p", ["green", "red"], seed=3),
    )
    cases = [
        (heads, photos, {}, "Name a new one with --task"),
        (heads, photos, {"task": "colour"}, "each learned once"),
        (heads, write_photos(tmp_path / "q", ["red"]), {"task": "one"}, "at least two"),
        (model, photos, {"task": "more"}, "one closed-form head"),
        (model, write_halves(tmp_path / "r", 2, 0), {}, "multi-label head with --task"),
    ]
    for target, given, options, message in cases:
        with pytest.raises(GrowheadError, match=message):
            growhead.learn(target, given, **options)
    assert growhead.rename(heads, "feel/cold", "cool")[-2] == "feel/cool"
    before = growhead.load(heads).probabilities(photos)
    growhead.remove(heads, "tags/green", "tags/red", force=True)
    assert list(growhead.load(heads).info()["tasks"]) == ["colour", "feel"]
    np.testing.assert_allclose(growhead.load(heads).probabilities(photos), before[:, [0, 1, 4, 5]], atol=1e-5)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("comparisons")


def old_logits(run, number):
    model = load_keras(run / f"stages/{number:03d}/model.keras")
    return np.asarray(model(np.random.default_rng(0).uniform(0, 255, (4, 8, 8, 3)).astype("float32")))[:, :4]


def test_lwf_between_its_comparisons(folder):
    own = {"lwf": {"predkd_weight": 4}}
    found = {
        m: growhead.run(folder / m, **BENCHMARK, **own.get(m, {}), method=m)
        for m in ("fine_tuning", "lwf", "joint", "feature_extraction", "duplicate")
    }
    old = {method: results["local_accuracy"][-1][0] for method, results in found.items()}
    assert old["fine_tuning"] < old["lwf"] and old["joint"] > 0.9
    for method in ("feature_extraction", "duplicate"):
        np.testing.assert_allclose(old_logits(folder / method, 3), old_logits(folder / method, 1), atol=1e-4)
        assert min(found[method]["local_accuracy"][-1]) > 0.85
    assert found["duplicate"]["stored_bytes"] > 2.5 * found["lwf"]["stored_bytes"]
    page = growhead.report(folder, folder / "report").read_text()
    assert "Old task before" in page and "Predict ms" in page and (folder / "report/1_trade.png").exists()


def test_variations_add_layers_that_only_the_new_head_reads(folder):
    options = {"method": "lwf", "branch_layer": "stack1_out", "added_nodes": 5, "shared_rate": 0, "response_loss": "l2"}
    results = growhead.run(folder / "wide", **BENCHMARK | {"epochs": 1}, **options, freeze_batch_norm=True)
    first, last = (load_keras(folder / f"wide/stages/{n}/model.keras") for n in ("001", "003"))
    kernel = np.hstack([last.get_layer(f"task_head_{n}").kernel for n in (0, 1)])
    assert [np.flatnonzero(kernel[:, column])[[0, -1]].tolist() for column in (0, 4, 7)] == [
        [0, 127],
        [128, 260],
        [261, 393],
    ]
    np.testing.assert_array_equal(*(model.get_layer("stack0_conv").kernel for model in (first, last)))
    assert len(results["local_accuracy"]) == 3
    with pytest.raises(GrowheadError, match="such as stack0_out, stack1_out"):
        growhead.run(folder / "bad", **BENCHMARK, method="lwf", branch_layer="nowhere")


def test_a_base_model_is_a_benchmarks_first_task(tmp_path):
    growhead.learn(tmp_path / "own", write_photos(tmp_path / "a", ["red", "blue"]), method="naive", **TINY)
    base = {
        "base_model": tmp_path / "own/versions/001/model.keras",
        "base_test": tmp_path / "a",
        "class_names": tmp_path / "names",
    }
    (tmp_path / "names").write_text("blue\nred\n")
    options = BENCHMARK | base | {"backbone": "auto", "image_size": 0, "tasks": "3", "method": "lwf", "epochs": 1}
    results = growhead.run(tmp_path / "run", **options)
    assert results["task_sizes"] == [2, 3] and results["classes"][2].startswith("task2/")
    assert results["local_accuracy"][0][0] == growhead.load(tmp_path / "own").evaluate(tmp_path / "a")["accuracy"]
    assert growhead.run(tmp_path / "run", **options) == results
