import csv
import io
import json
import shutil

import growhead
import numpy as np
import pytest
import tensorflow as tf
from helpers import pictures, write_photos
from PIL import Image


def test_predict_prints_csv_and_names_broken_files(model, tmp_path, cli, monkeypatch):
    monkeypatch.chdir(tmp_path)
    growhead.rename(model, "red", '=1+1,"x"')
    photos = write_photos(tmp_path / "p", ["red", "blue"], 1, seed=3)
    (photos / "red/holiday_3_0.png").rename("=a,b.png")
    (photos / "bad.jpg").write_text("no")
    printed = cli("predict", model, "=a,b.png", "p")
    rows = list(csv.reader(printed.out.splitlines()))
    assert [row[:2] for row in rows] == [
        ["path", "label"],
        ["./=a,b.png", '\'=1+1,"x"'],
        ["p/blue/holiday_3_0.png", "blue"],
    ]
    assert "bad.jpg" in printed.err
    line = json.loads(cli("predict", model, "=a,b.png", "--format=jsonl", "--top_k=9").out)
    assert line["label"] == '=1+1,"x"' and sum(top["confidence"] for top in line["top"]) == pytest.approx(1)
    assert "does not exist" in cli("predict", model, "typo.png", status=2).err
    assert "No readable image" in cli("predict", model, "p/bad.jpg", status=2).err


def test_a_threshold_answers_unknown(model):
    opened, images = growhead.load(model), np.stack([pictures("red", 1, 4)[0], np.full((24, 24, 3), 110, np.uint8)])
    sure, unsure = (answer.confidence for answer in opened.predict(images, unknown=False))
    assert [answer.label for answer in opened.predict(images, threshold=(sure + unsure) / 2, unknown=False)] == [
        "red",
        "unknown",
    ]


def test_every_kind_of_input_gives_the_same_answer(model, tmp_path):
    opened, image = growhead.load(model), pictures("green", 1, 4)[0]
    Image.fromarray(image).save(tmp_path / "a.png")
    expected = opened.probabilities(tmp_path / "a.png")
    dataset = tf.data.Dataset.from_tensors(image)
    for form in (
        image,
        image[None] / 255,
        [image],
        Image.fromarray(image),
        dataset,
        dataset.batch(2),
        tf.constant(image),
        (tmp_path / "a.png").read_bytes(),
        io.BytesIO((tmp_path / "a.png").read_bytes()),
        [image.transpose(2, 0, 1)],
    ):
        np.testing.assert_allclose(opened.probabilities(form), expected, atol=1e-6)


def test_evaluate_and_info_as_json(model, tmp_path, cli):
    photos = write_photos(tmp_path / "p", {"Red": "red", "green": "blue", "cyan": "cyan"}, 4, seed=2)
    result = json.loads(cli("evaluate", model, photos, "--json").out)
    assert (result["accuracy"], result["per_class"], result["left_out"]) == (0.5, {"red": 1, "green": 0}, 4)
    assert json.loads(cli("info", model, "--json").out)["classes"] == ["blue", "green", "red"]
    assert "analytic, gaussian head" in cli("info", model).out
    assert "50.0%" in cli("evaluate", model, photos).out


def test_onnx_runtime_and_keras_extract_the_same(model, monkeypatch):
    images = np.concatenate([pictures("yellow", 20), pictures("cyan", 20)])
    fast = growhead.load(model).probabilities(images)
    monkeypatch.setenv("GROWHEAD_RUNTIME", "keras")
    np.testing.assert_allclose(growhead.load(model).probabilities(images), fast, atol=1e-3)


def test_evaluate_leaves_out_broken_files(model, tmp_path, cli):
    photos = write_photos(tmp_path / "p", ["red"], 3)
    (photos / "green").mkdir()
    (photos / "green/cut.jpg").write_bytes(b"\xff\xd8")
    result = growhead.load(model).evaluate(photos)
    assert (result["images"], result["left_out"], result["per_class"]) == (3, 1, {"red": 1.0})
    shutil.rmtree(photos / "red")
    assert "No test photo is a readable image" in cli("evaluate", model, photos, status=2).err
