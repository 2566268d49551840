"""Other people's networks, as backbones and as base models."""

import json

import growhead
import keras
import numpy as np
import onnx
import pytest
from growhead import GrowheadError
from growhead.models.backbones.scaling import SCALINGS
from growhead.pipeline.networks.keras_files import load_keras
from helpers import batch, pictures
from keras import layers
from onnx import helper, numpy_helper
from scipy.special import softmax
from tiny_transformers import write_transformer

RANDOM = np.random.default_rng(0)
FILTERS, KERNEL = RANDOM.normal(0, 1, (16, 3, 1, 1)).astype("float32"), RANDOM.normal(0, 1, (3, 16)).astype("float32")
NAMES = ["ant", "bee", "cow"]


def write_onnx(path, ending="Identity", batch_size="n"):
    """As PyTorch exports a classifier."""
    nodes = [
        helper.make_node("Conv", ["x", "filters"], ["maps"]),
        helper.make_node("Relu", ["maps"], ["active"]),
        helper.make_node("GlobalAveragePool", ["active"], ["pooled"]),
        helper.make_node("Flatten", ["pooled"], ["features"]),
        helper.make_node("Gemm", ["features", "kernel"], ["logits"], transB=1),
        helper.make_node(ending, ["logits"], ["y"]),
    ]
    graph = helper.make_graph(
        nodes,
        "theirs",
        [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, [batch_size, 3, 24, 24])],
        [helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, [batch_size, 3])],
        [numpy_helper.from_array(FILTERS, "filters"), numpy_helper.from_array(KERNEL, "kernel")],
    )
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8), path)
    return path


def their_probabilities(images):
    return softmax(np.maximum(images / 255 @ FILTERS[:, :, 0, 0].T, 0).mean((1, 2)) @ KERNEL.T, 1)


def test_an_onnx_classifier_is_a_backbone_once_its_scaling_is_named(tmp_path):
    theirs, photos = write_onnx(tmp_path / "theirs.onnx"), batch(["red", "green", "blue"])
    with pytest.raises(GrowheadError, match="how its pixels are scaled"):
        growhead.learn(tmp_path / "m", photos, backbone=theirs)
    growhead.learn(tmp_path / "m", photos, backbone=theirs, normalization="unit")
    opened = growhead.load(tmp_path / "m")
    assert opened.classifier.networks[0](photos[0][:1])[0].shape == (1, 16)
    assert opened.evaluate(batch(["red", "green", "blue"], seed=1))["accuracy"] == 1
    opened.export(tmp_path / "m.onnx")
    with pytest.raises(GrowheadError, match="only to .onnx"):
        opened.export(tmp_path / "m.keras")


@pytest.mark.parametrize(("ending", "batch_size"), [("Identity", "n"), ("Softmax", 1)])
def test_a_black_box_keeps_its_answers_and_gains_a_class(ending, batch_size, tmp_path):
    model, old = tmp_path / "m", batch(["red", "green"], seed=1)[0]
    options = {"backbone": write_transformer(tmp_path / "gate", "siglip"), "normalization": "unit"}
    theirs = write_onnx(tmp_path / "theirs.onnx", ending, batch_size)
    growhead.learn(model, base_model=theirs, class_names=NAMES, **options)
    added = growhead.learn(model, batch(["blue"], 30)).update
    opened = growhead.load(model)
    np.testing.assert_allclose(opened.probabilities(old)[:, :3], their_probabilities(old), atol=1e-3)
    assert opened.evaluate(batch(["blue"], 30, seed=1))["accuracy"] >= 0.25
    opened.export(tmp_path / "m.onnx")

    yellow = pictures("yellow", 20, seed=1)
    unlikely = NAMES[their_probabilities(yellow).mean(0).argmin()]
    growhead.learn(model, batch({unlikely: "yellow"}, 30))
    assert growhead.load(model).evaluate((yellow, [unlikely] * 20))["accuracy"] >= 0.25
    assert growhead.undo(model, added) == NAMES


def test_a_file_that_is_not_onnx_is_named(tmp_path):
    (tmp_path / "cut.onnx").write_bytes(write_onnx(tmp_path / "whole.onnx").read_bytes()[:100])
    with pytest.raises(GrowheadError, match="not a whole ONNX model"):
        growhead.learn(tmp_path / "m", batch(["red"]), backbone=tmp_path / "cut.onnx")


def test_a_family_that_needs_pytorch_says_what_to_install(tmp_path, monkeypatch):
    folder = write_transformer(tmp_path / "theirs", "siglip")
    (folder / "config.json").write_text(json.dumps({"model_type": "convnextv2", "image_size": 24}))
    monkeypatch.setattr("growhead.pipeline.networks.published.find_spec", lambda name: None)
    with pytest.raises(GrowheadError, match=r"\[convert\]"):
        growhead.learn(tmp_path / "m", batch(["red"]), backbone=folder)


def test_caffe_scaling_is_keras_preprocess_input_and_resnets_must_have_it(tmp_path):
    images, caffe = pictures("yellow", 2).astype("float32"), SCALINGS["caffe"]
    expected = keras.applications.resnet50.preprocess_input(images.copy())
    np.testing.assert_allclose(images[..., ::-1] * caffe.gain + caffe.offset, expected, atol=1e-3)
    vgg_like = [layers.Conv2D(4, 3), layers.MaxPool2D(name="block5_pool"), layers.Flatten(), layers.Dense(3)]
    base = keras.Sequential([keras.Input((8, 8, 3)), *vgg_like])
    options = {"class_names": NAMES, "extension": "single_network"}
    with pytest.raises(GrowheadError, match="--normalization=caffe"):
        growhead.learn(tmp_path / "m", base_model=base, normalization="imagenet", **options)


def test_an_h5_file_from_keras_2_opens(tmp_path):
    import h5py

    model = keras.Sequential([keras.Input((8, 8, 3)), layers.DepthwiseConv2D(3), layers.Flatten(), layers.Dense(3)])
    model.save(tmp_path / "old.h5")
    with h5py.File(tmp_path / "old.h5", "a") as file:
        config = file.attrs["model_config"]
        file.attrs["model_config"] = config.replace('"depth_multiplier"', '"groups": 1, "depth_multiplier"')
    images = pictures("red", 2, size=8).astype("float32")
    np.testing.assert_allclose(load_keras(tmp_path / "old.h5")(images), model(images), rtol=1e-5)
