import keras
import numpy as np
import pytest
from growhead import GrowheadError
from growhead.models import graph
from growhead.models.backbones import patches, resnet
from growhead.models.backbones.body import build_body
from growhead.models.backbones.extractor import build_extractor, grid_weights

IMAGES = np.random.default_rng(0).integers(0, 256, (6, 16, 16, 3), np.uint8)


@pytest.fixture(scope="module")
def body():
    return build_body(resnet.BUILT_IN["plain6"](16), 16)


def outputs(model, images=IMAGES):
    return [np.asarray(x) for x in keras.tree.flatten(model(images.astype("float32")))]


def standardised(x):
    return (x - x.mean(1, keepdims=True)) / x.std(1, keepdims=True)


def test_a_tap_is_the_root_of_gaussian_windows(body):
    images = keras.Input((16, 16, 3))
    [maps] = outputs(keras.Model(images, graph.rewire(body, images)[1]["conv3_out"]))
    window = np.exp(-((np.arange(8) + 0.5 - np.array([[2], [6]])) ** 2) / (2 * 2**2))
    window /= window.sum(1, keepdims=True)
    expected = np.sqrt(np.einsum("ar,bc,nrck->nabk", window, window, maps)).reshape(6, -1)
    np.testing.assert_allclose(
        outputs(build_extractor(body, None, [("conv3_out", 0, 2)]))[0], standardised(expected), atol=1e-4
    )
    np.testing.assert_allclose(grid_weights(3, 1), np.full((1, 9), 1 / 9))


def test_flips_give_an_image_and_its_mirror_the_same_features(body):
    extractor = build_extractor(body, None, [("patches", 7, 2), ("conv5_out", 32, 1)], flips=True, patch_images=IMAGES)
    found = outputs(extractor)
    assert [x.shape for x in found] == [(6, 28), (6, 32)] and not np.allclose(found[0][0], found[0][1], atol=0.01)
    np.testing.assert_allclose(np.hstack(outputs(extractor, IMAGES[:, :, ::-1])), np.hstack(found), atol=1e-4)


def test_patch_responses_against_numpy():
    images = keras.Input((16, 16, 3))
    [found] = outputs(keras.Model(images, patches.patch_responses(images, IMAGES, 8, 3)))
    kernel, bias = patches._fit(IMAGES, 4, np.random.default_rng(3))
    patch = IMAGES[2, 4:9, 7:12].ravel().astype(float)
    response = (patch - patch.mean()) / np.sqrt(patch.var() + 10) @ kernel + bias
    np.testing.assert_allclose(found[2, 4, 7], np.maximum(np.r_[response, -response] - 0.5, 0), atol=1e-3)


def test_bad_taps_are_named(body):
    cases = {("conv9", 0, 1): "no layer 'conv9'. Its stages end at conv", ("conv6_out", 0, 3): "at least 3x3"}
    for tap, message in (cases | {("conv1_out", 2000, 3): "at most 16384"}).items():
        with pytest.raises(GrowheadError, match=message):
            build_extractor(body, None, [tap])
