import sys
from types import SimpleNamespace

import keras
import numpy as np
import pytest
import stepping
from growhead.pipeline.networks import devices
from growhead.pipeline.terms import si
from growhead.pipeline.training import augmentation, network, optimizer
from helpers import assert_close, call
from PIL import Image, ImageEnhance
from scipy.special import expit

TWO_DEVICES = f"""
import runpy, tensorflow as tf
cpu = tf.config.list_physical_devices("CPU")[0]
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
runpy.run_path({stepping.__file__!r}, run_name="__main__")
"""


@pytest.fixture(scope="module")
def plain():
    return stepping.outcome(fast=False)[0]


def assert_both_variants_match(path, plain):
    with np.load(path) as saved:
        for variant in ("cpu", "gpu"):
            assert_close([saved[key] for key in saved if key.startswith(variant)], plain, 2e-4)


def test_the_fast_paths_give_the_plain_update(plain):
    assert_close(stepping.outcome()[0], plain, 2e-4)


def test_the_xla_step_gives_the_plain_update(plain, monkeypatch, request):
    request.addfinalizer(devices.hardware.cache_clear)
    stepping.pretend_gpu(monkeypatch.setattr)
    assert_close(stepping.outcome()[0], plain, 2e-4)


def test_two_devices_give_one_devices_update(plain, tmp_path):
    call(sys.executable, "-c", TWO_DEVICES, tmp_path / "out.npz", 2)
    assert_both_variants_match(tmp_path / "out.npz", plain)


def test_jax_without_tensorflow_gives_the_same_update(plain, tmp_path, python_without_tensorflow):
    assert call(python_without_tensorflow, "-c", "import tensorflow", check=False).returncode
    call(python_without_tensorflow, stepping.__file__, tmp_path / "out.npz", 1)
    assert_both_variants_match(tmp_path / "out.npz", plain)


def test_two_jax_devices_give_one_devices_update(plain, tmp_path, python_without_tensorflow):
    call(python_without_tensorflow, stepping.__file__, tmp_path / "out.npz", 2, JAX_NUM_CPU_DEVICES="2")
    assert_both_variants_match(tmp_path / "out.npz", plain)


@pytest.mark.parametrize("precision", ["bfloat16", "float16"])
def test_mixed_precision_stays_near_float32(plain, precision):
    received = stepping.outcome(precision=precision)[0]
    np.testing.assert_allclose(received[0], plain[0], rtol=0.03)
    assert np.linalg.norm(received[1] - plain[1]) < 0.15 * np.linalg.norm(plain[1])


def test_a_float16_overflow_skips_the_step_and_halves_the_scale():
    engine, _, student, inputs, images, labels = stepping.setting_up(precision="float16", augment="none")
    stepping.load(
        engine, stepping.first_state(engine, student)._replace(loss_scale=np.float32(2**40)), inputs, images, labels
    )
    engine.train(np.arange(16, dtype="int32")[None], np.zeros((1, 16, 5), "float32"), np.float32([1e-3]))
    assert (engine.state().loss_scale, engine.state().steps) == (2**39, 0)
    assert_close(engine.state().weights.trainable, student.trainable, 0)


def test_each_term_and_the_fisher_against_numpy():
    engine, classifier, student, inputs, images, labels = stepping.setting_up(augment="none", loss="bce")
    stepping.load(engine, stepping.first_state(engine, student), inputs, images, labels)
    engine.train(np.arange(16, dtype="int32")[None], np.zeros((1, 16, 5), "float32"), np.float32([1e-3]))

    def outputs(weights, training):
        network.write_weights(classifier, weights)
        both = keras.Model(classifier.inputs[0], [classifier.get_layer("features").output, classifier.outputs[0]])
        return [np.asarray(x, "float64") for x in both(images.astype("float32"), training=training)]

    def bce(logits, targets):
        return np.sum(np.logaddexp(0, logits) - targets * logits) / 16

    (features, logits), (old_features, old_logits) = outputs(student, True), outputs(inputs.teacher, False)
    squares = [np.square(a - b) for a, b in zip(student.trainable, inputs.teacher.trainable)]
    expected = {
        "classification": bce(logits[:, 2:], np.eye(4)[labels][:, 2:]),
        "predkd": bce(logits[:, :2], expit(old_logits[:, :2])),
        "featkd": 5 * np.square(features - old_features).sum() / 16,
        "l2": 0.5 * (sum(s.sum() for s in squares[:-2]) + sum(s[..., :2].sum() for s in squares[-2:])),
        "ewc": 10 * sum((f * s).sum() for f, s in zip(inputs.term_state["fisher"], squares)),
        "mas": 0.01 * sum((f * s).sum() for f, s in zip(inputs.term_state["mas_importance"], squares)),
        "si": sum((np.abs(w) * s).sum() for w, s in zip(student.trainable, squares)),
    }
    assert dict(zip(engine.step.objective.names, engine.take_loss_sums())) == pytest.approx(expected, rel=1e-4)

    features, logits = outputs(student, False)
    errors = (expit(logits) - np.eye(4)[labels]) * stepping.PRESENT[:4]
    fisher, sensitivity = stepping.gradient_means(engine, student, inputs, images, labels)
    *_, kernel, bias = fisher
    assert_close([kernel[:, :4], bias[:4]], [(features**2).T @ errors**2 / 16, (errors**2).mean(0)], 1e-4)
    *_, kernel, bias = sensitivity
    assert_close(
        [kernel[:, :4], bias[:4]], [np.abs(features).T @ np.abs(2 * logits) / 16, np.abs(2 * logits).mean(0)], 1e-4
    )


def test_si_credits_each_weight_with_its_share_of_the_fall_in_the_loss():
    options = {"method": "si", "si_weight": 0, "optimizer": "sgd", "weight_decay": 0, "augment": "none"}
    engine, _, student, inputs, images, labels = stepping.setting_up(**options)
    stepping.load(engine, stepping.first_state(engine, student), inputs, images, labels)
    losses = []
    for _ in range(2):
        after_one = engine.state()
        engine.train(np.arange(16, dtype="int32")[None], np.zeros((1, 16, 5), "float32"), np.float32([1e-5]))
        losses.append(engine.take_loss_sums()[0])
    path = after_one.term_state["si_path"]
    # A first step of Nesterov's momentum moves by 1.9 times the rate times the gradient, which is its velocity.
    np.testing.assert_allclose(path[-1], 1.9e-5 * np.square(after_one.means[-1]), rtol=0.02, atol=1e-12)
    assert sum(array.sum() for array in path) == pytest.approx(losses[0] - losses[1], rel=0.03)


def test_si_divides_the_path_by_the_squared_distance():
    state = {"si_importance": [np.array([1.0, 1.0])], "si_path": [np.array([0.7, -3.0])]}
    task = SimpleNamespace(state=state, weights=[np.array([1.5, 9.0])], weights_before=[np.array([1.0, 0.0])])
    assert {name: value[0].tolist() for name, value in si.consolidate(task).items()} == {
        "si_importance": pytest.approx([3, 1]),
        "si_path": [0, 0],
    }


def test_a_long_gradient_is_clipped_as_a_whole():
    gradients = [np.float32([3]), np.float32([[4]])]
    assert_close(optimizer.clipped(gradients, 1.0), [[0.6], [[0.8]]], 1e-5)
    assert_close(optimizer.clipped(gradients, 9.0), gradients, 0)


def test_adam_is_pytorchs():
    weight, ours = np.array([1.0, -2.0]), (np.float32([1, -2]), np.float32([0, 0]), np.float32([0, 0]))
    m = v = 0
    for t, gradient in enumerate(np.float32([[0.3, 0.4], [-0.1, 0.2]]), 1):
        g = gradient + 0.1 * weight
        m, v = 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g**2
        weight = weight - 0.01 * (m / (1 - 0.9**t)) / (np.sqrt(v / (1 - 0.999**t)) + 1e-8)
        ours = optimizer.adam(*ours, gradient, np.float32(t), np.float32(0.01), 0.1)
    np.testing.assert_allclose(ours[0], weight, atol=1e-6)


def test_sgd_is_pytorchs_with_nesterov_momentum():
    state = np.float32([1.0]), np.float32([0]), np.float32([0])
    for gradient in (0.5, -0.2):
        state = optimizer.sgd(*state, np.float32([gradient]), 1, 0.1, 0.1)
    # Velocities 0.6 and 0.4286; steps 0.1 (0.6 + 0.54) and 0.1 (-0.1114 + 0.38574).
    np.testing.assert_allclose(state[0], [0.858566], atol=1e-6)


def test_the_cosine_schedule_rises_for_a_tenth_and_ends_near_zero():
    rates = optimizer.learning_rates(2, np.arange(1001), 1001, "cosine")
    assert (np.argmax(rates), rates[500]) == (100, pytest.approx(1)) and max(rates[0], rates[-1]) < 0.011


def test_the_rate_falls_after_epochs_100_150_and_200():
    rates = optimizer.learning_rates(1e-3, 39 * np.array([99, 100, 149, 150, 199, 200]), 39 * 250)
    assert rates == pytest.approx([1e-3, 1e-4, 1e-4, 1e-5, 1e-5, 1e-6])


def test_augmentation_is_per_image_and_matches_pillow():
    random = np.random.default_rng(0)
    images, draws = random.integers(0, 256, (8, 32, 32, 3), np.uint8), augmentation.draw(random, 8, 32, True)
    received = np.asarray(augmentation.augment(*map(keras.ops.convert_to_tensor, (images, draws))))
    assert len(np.unique(draws[:, :2], axis=0)) > 4 and 0 < draws[:, 2].sum() < 8
    for image, (down, right, flip, brightness, contrast), ours in zip(images, draws.tolist(), received):
        picture = Image.fromarray(image).crop((-right, -down, 32 - right, 32 - down))
        if flip:
            picture = picture.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
        expected = ImageEnhance.Contrast(ImageEnhance.Brightness(picture).enhance(brightness)).enhance(contrast)
        np.testing.assert_allclose(ours, expected, atol=3.5)
