import growhead
import numpy as np
import pytest
from growhead.models.ops.int8 import Int8Kernel
from helpers import batch, pictures
from tiny_transformers import SIZE, pooled_output, standardised, write_transformer

IMAGES = np.random.default_rng(0).integers(0, 256, (3, SIZE, SIZE, 3), np.uint8)


def backbone_of(model):
    return growhead.load(model).classifier.networks[0]


@pytest.mark.parametrize("family", ["dinov2", "siglip", "timm"])
def test_each_family_computes_its_published_network_and_int8_stays_close(family, tmp_path):
    options = {"backbone": write_transformer(tmp_path / family, family), "image_size": SIZE}
    expected = np.stack([standardised(pooled_output(family, image)) for image in IMAGES])
    growhead.learn(tmp_path / "float", batch(["red", "blue"]), quantization="none", **options)
    np.testing.assert_allclose(backbone_of(tmp_path / "float")(IMAGES)[-1], expected, atol=1e-3)

    growhead.learn(tmp_path / "int8", batch(["red", "blue"]), **options)
    rounded = backbone_of(tmp_path / "int8")
    together = rounded(IMAGES)[-1]
    assert 0.995 < np.mean(together * expected) < 0.999999
    np.testing.assert_array_equal(rounded(IMAGES[1:2])[-1], together[1:2])


def test_a_model_answers_and_learns_on_under_another_runtime(learn, tmp_path, monkeypatch):
    for name in ("moved", "stayed"):
        learn(tmp_path / name, batch(["red", "green"]))
    learn(tmp_path / "stayed", batch(["blue"]))
    images, labels = batch(["blue", "green", "red"], 5, seed=1)
    on_onnx = np.hstack(backbone_of(tmp_path / "moved")(images))

    monkeypatch.setenv("GROWHEAD_RUNTIME", "keras")
    assert np.abs(np.hstack(backbone_of(tmp_path / "moved")(images)) - on_onnx).mean() < 0.03
    learn(tmp_path / "moved", batch(["blue"]))
    monkeypatch.delenv("GROWHEAD_RUNTIME")
    for name in ("moved", "stayed"):
        assert [answer.label for answer in growhead.load(tmp_path / name).predict(images)] == labels.tolist()


def test_neighbouring_int8_weights_cannot_overflow_sixteen_bits():
    kernel = np.random.default_rng(0).normal(0, 1, (64, 32))
    rounded = Int8Kernel.of(kernel)
    assert 255 * np.abs(rounded.values.astype(int).reshape(32, 2, 32).sum(1)).max() < 2**15
    assert np.all(np.abs(rounded.to_float() - kernel) <= 0.501 * rounded.scales)


def test_a_transformer_exports_through_keras_and_onnx(tmp_path):
    growhead.learn(tmp_path / "m", batch(["red", "blue"]), backbone=write_transformer(tmp_path / "tiny", "siglip"))
    opened = growhead.load(tmp_path / "m")
    sizes = {name: opened.export(tmp_path / name).stat().st_size for name in ("m.keras", "m.onnx")}
    assert opened.export(tmp_path / "m.tflite", precision="int8").stat().st_size < sizes["m.keras"]
    assert opened.export(tmp_path / "float.onnx", precision="float32").stat().st_size > 1.5 * sizes["m.onnx"]
    assert opened.predict(pictures("red", 1, seed=1))[0].label == "red"
