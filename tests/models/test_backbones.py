import keras
import numpy as np
import pytest
from growhead import GrowheadError
from growhead.configs.defaults import PRETRAINED_RESNET
from growhead.models import graph, head, small_maps
from growhead.models.backbones import resnet
from growhead.models.backbones.body import Backbone, build_body
from growhead.models.backbones.extractor import build_extractor
from growhead.models.backbones.hub import DownloadError
from growhead.models.backbones.scaling import SCALINGS
from growhead.pipeline.networks.keras_files import load_keras, save_frozen
from keras import layers

IMAGES = np.random.default_rng(0).uniform(0, 1, (2, 32, 32, 3)).astype("float32")


def body_of(model, size):
    return build_body(Backbone(model, SCALINGS["none"]), size)


def nested():
    inner = keras.Sequential([keras.Input((None, None, 3)), layers.Conv2D(4, 3, 2), layers.BatchNormalization()])
    return keras.Sequential([keras.Input((32, 32, 3)), layers.Rescaling(0.5), inner, layers.Flatten(), layers.Dense(6)])


def with_operations():
    x = keras.Input((32, 32, 3))
    return keras.Model(x, keras.ops.mean(layers.Conv2D(4, 3)(x * 2), axis=(1, 2)))


def keras_cv_resnet():
    import keras_cv

    return keras_cv.models.ResNetBackbone(
        stackwise_filters=[8, 8], stackwise_blocks=[1, 1], stackwise_strides=[1, 2], include_rescaling=True
    )


def swin():
    import keras_hub

    return keras_hub.models.SwinTransformerBackbone((32, 32, 3), 8, (1, 1), (1, 1), window_size=4)


def preset(name, size):
    from growhead.models.backbones.presets import load_preset

    try:
        return load_preset(name, size)
    except DownloadError as error:
        pytest.skip(f"the weights cannot be downloaded here: {error}")


MAKERS = {name: lambda make=make: make(32).model for name, make in resnet.BUILT_IN.items()} | {
    "nested": nested,
    "operations": with_operations,
    "swin": swin,
    "keras_cv": keras_cv_resnet,
    "keras_hub": lambda: preset(PRETRAINED_RESNET, 32).model,
}


@pytest.mark.parametrize("name", MAKERS)
def test_backbone_contract(name, tmp_path):
    """The body, dead taps removed, gives the backbone's pooled output, also after saving."""
    backbone = MAKERS[name]()
    expected = np.asarray(backbone(IMAGES))
    expected = expected.mean(tuple(range(1, expected.ndim - 1)))
    save_frozen(head.add_outputs(body_of(backbone, 32), 2, 0), tmp_path / "m.keras")
    np.testing.assert_allclose(head.body_of(load_keras(tmp_path / "m.keras"))(IMAGES), expected, atol=1e-4, rtol=1e-4)
    deepest = np.asarray(keras.tree.flatten(build_extractor(body_of(backbone, 32))(IMAGES))[-1])
    standardised = (expected - expected.mean(1, keepdims=True)) / expected.std(1, keepdims=True)
    np.testing.assert_allclose(deepest, standardised, atol=2e-3)


def test_resnet18_has_torchvisions_size_and_loses_its_dead_taps():
    backbone = resnet.resnet18(32)
    assert sum(np.prod(w.shape) for w in backbone.trainable_weights) == 11_176_512
    dead = 3 * 8 * 512 * 512 + 5 * 256 * 512
    assert body_of(backbone, 32).count_params() == backbone.count_params() - dead


def test_resnet_features_come_from_four_depths():
    backbone = resnet.BUILT_IN["resnet18"](64)
    extractor = build_extractor(build_body(backbone, 64), backbone.taps)
    assert [output.shape[1] for output in extractor.outputs] == [128, 256, 512, 512]


def test_presets_bring_their_own_scaling():
    np.testing.assert_allclose(preset(PRETRAINED_RESNET, 32).scaling[:2], SCALINGS["imagenet"][:2])


def test_dinov2_survives_saving_at_another_size_even_after_training(tmp_path):
    model = head.grow(build_body(preset("hf://facebook/dinov2-small", 28), 28), 2)
    for weight in model.trainable_weights:
        weight.assign_add(np.random.default_rng(0).normal(0, 1e-2, weight.shape).astype("float32"))
    images = 255 * IMAGES[:, :28, :28]
    expected = model(images)
    save_frozen(model, tmp_path / "m.keras")
    np.testing.assert_allclose(load_keras(tmp_path / "m.keras")(images), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("side", "kernel", "stride", "padding"),
    [
        (2, 3, 1, "same"),
        (4, 3, 1, "same"),
        (8, 3, 2, 1),
        (4, 3, 2, "same"),
        (4, 3, 2, 1),
        (4, 1, 2, "valid"),
        (1, 3, 1, "same"),
        (3, 5, 2, 2),
    ],
)
def test_matrix_products_equal_convolution(side, kernel, stride, padding):
    explicit = [layers.ZeroPadding2D(padding)] if isinstance(padding, int) else []
    convolution = layers.Conv2D(
        5, kernel, stride, "valid" if explicit else padding, activation="tanh", bias_initializer="normal"
    )
    model = keras.Sequential([keras.Input((side, side, 3)), *explicit, convolution])
    inputs, x = keras.Input((side, side, 3)), IMAGES[:, :side, :side]
    fast = keras.Model(inputs, graph.rewire(model, inputs, small_maps.as_matrix_products(4))[0])
    assert isinstance(fast.layers[-1], small_maps.MatrixConvolution)
    np.testing.assert_allclose(fast(x), model(x), atol=1e-5)


def test_a_backbone_of_another_size_is_refused():
    with pytest.raises(GrowheadError, match="does not take 16x16"):
        body_of(nested(), 16)
