"""A few training steps on fixed numbers. As a script it saves the outcome, for another process to compare."""

import sys

import growhead.pipeline.training  # noqa: F401

# isort: split
import keras
import numpy as np
from growhead.configs.settings import Settings
from growhead.models import head
from growhead.models.backbones import resnet
from growhead.models.backbones.body import build_body
from growhead.pipeline.terms.mas import squared_length
from growhead.pipeline.training import augmentation, network
from growhead.pipeline.training.classification import classification_loss
from growhead.pipeline.training.inputs import Rows, TaskInputs

OLD, PRESENT = np.float32([1, 1, 0, 0, 0]), np.float32([0, 0, 1, 1, 0])
EVERY_TERM = "predkd+featkd+l2+ewc+mas+si"


def setting_up(fast=True, **options):
    settings = Settings.from_flags({"method": EVERY_TERM, "precision": "float32", "loss": "balanced_bce"} | options)
    classifier = head.grow(build_body(resnet.BUILT_IN["small"](8), 8), 4)
    if keras.backend.backend() == "jax":
        from growhead.pipeline.training.jax_engine import JaxEngine as Engine
    else:
        from growhead.pipeline.training.tf_engine import TensorFlowEngine as Engine
    random = np.random.default_rng(0)

    def like(arrays, low, high):
        return [random.uniform(low, high, array.shape).astype("float32") for array in arrays]

    shapes = network.read_weights(classifier, 5)
    teacher = network.Weights(like(shapes.trainable, -0.3, 0.3), like(shapes.fixed, 0.5, 1))
    nudges = like(shapes.trainable, -0.02, 0.02)
    student = teacher._replace(trainable=[w + nudge for w, nudge in zip(teacher.trainable, nudges)])
    kept = {name: like(shapes.trainable, 0, 0.1) for name in ("fisher", "mas_importance")}
    inputs = TaskInputs(teacher, kept, np.float32(1), OLD, PRESENT)
    images, labels = random.integers(0, 256, (16, 8, 8, 3), np.uint8), random.integers(2, 4, 16, np.int32)
    return Engine(classifier, settings, fast), classifier, student, inputs, images, labels


def first_state(engine, student):
    """SI's state is that which changes at every step."""
    running = {"si_importance": [np.abs(w) for w in student.trainable], "si_path": [0 * w for w in student.trainable]}
    return engine.step.first_state(student, running)


def gradient_means(engine, student, inputs, images, labels):
    """The Fisher, and MAS's sensitivity."""
    pairs = (classification_loss, keras.ops.square), (squared_length, keras.ops.abs)
    sums = [engine.gradient_sums(*pair, student, inputs, [(images, labels)]) for pair in pairs]
    return [[total / len(images) for total in totals] for totals in sums]


def load(engine, state, inputs, images, labels):
    engine.load(state, inputs)
    engine.hold(Rows(images, labels, np.zeros((len(labels), 0), "float32")))


def outcome(fast=True, **options):
    """The mean gradients, BatchNorm statistics, losses and terms' state after three steps; and the engine."""
    engine, _, student, inputs, images, labels = setting_up(fast, **options)
    load(engine, first_state(engine, student), inputs, images, labels)
    draws = augmentation.draw(np.random.default_rng(1), 48, 8, True).reshape(3, 16, -1)
    indices, rates = np.tile(np.arange(16, dtype="int32"), (3, 1)), np.float32([1e-5] * 3)
    for start in range(0, 3, engine.steps_per_call):
        engine.train(*(part[start : start + engine.steps_per_call] for part in (indices, draws, rates)))
    state = engine.state()
    fisher, sensitivity = gradient_means(engine, student, inputs, images[:10], labels[:10])
    path = [1000 * array for array in state.term_state["si_path"]]  # large enough for the tolerance to matter
    weights = [*state.weights.trainable, *state.weights.fixed]
    return [state.loss_sums, *state.means, *weights, *fisher, *sensitivity, *path], engine


def pretend_gpu(patch=setattr):
    """Takes the paths that a GPU would, XLA and all, on the CPU."""
    from growhead.pipeline.networks import devices

    patch(devices, "_cpu", lambda backend: devices.Hardware(backend, True, "pretend", "float32"))
    devices.hardware.cache_clear()


if __name__ == "__main__":
    results = {}
    for variant in ("cpu", "gpu"):
        arrays, engine = outcome()
        assert engine.replicas == int(sys.argv[2])
        results |= {f"{variant}{index}": array for index, array in enumerate(arrays)}
        pretend_gpu()
    np.savez(sys.argv[1], **results)
