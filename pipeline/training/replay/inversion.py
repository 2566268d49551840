"""DeepInversion (Yin et al., 2020), through a generator as in Always Be Dreaming (Smith et al., 2021).

Before each task, a new generator learns to make images that the teacher is sure of, that cover its classes evenly,
and that match its BatchNorm statistics. The generator is dropped after the task.
"""

from pathlib import Path

import keras
from keras import ops

from ....losses.cross_entropy import categorical, hide
from ....models.graph import Tensor
from ..feed import Replay
from ..network import Weights
from . import generators
from .context import Context

CONTENT_TEMPERATURE, STATISTICS_WEIGHT, SMOOTHNESS_WEIGHT = 1e3, 50.0, 1e-3


def _divergence(x: Tensor, mean: Tensor, variance: Tensor) -> Tensor:
    """KL(N(mean, variance) ‖ N(the batch's own)), averaged over the channels."""
    own_mean, own_variance = ops.moments(ops.cast(x, "float32"), list(range(len(x.shape) - 1)))
    own_variance, variance = own_variance + 1e-5, variance + 1e-5
    return ops.mean(ops.log(own_variance / variance) - 1 + (variance + ops.square(mean - own_mean)) / own_variance) / 2


def open_source(context: Context) -> Replay:
    generator, old = generators.build(context, generators.decoder), context.inputs.old
    network = context.engine.network(context.classifier, watch_batch_norm=True)
    teacher = keras.tree.map_structure(ops.convert_to_tensor, context.inputs.teacher)

    def loss(weights: list[Tensor], teacher: Weights, codes: Tensor) -> Tensor:
        images = generators.apply(generator, weights, codes)
        outputs, _ = network(teacher, images, training=False)
        logits = hide(outputs.logits, old)
        content = categorical(logits / CONTENT_TEMPERATURE, ops.one_hot(ops.argmax(logits, axis=1), len(old)), old)
        shares = ops.mean(ops.softmax(logits), axis=0)
        evenness = ops.sum(shares * ops.log(shares + 1e-9)) / ops.log(old.sum() + 1e-3)
        matched = [_divergence(*watched) for watched in outputs.batch_norms]
        roughness = ops.mean(ops.square((images - ops.average_pool(images, 3, 1, "same")) / 64))
        mismatch = sum(matched) / max(len(matched), 1)
        return content + evenness + STATISTICS_WEIGHT * mismatch + SMOOTHNESS_WEIGHT * roughness

    count = context.settings.training.batch_size
    weights = generators.minimise(
        context, loss, generator.get_weights(), lambda random: (teacher, generators.noise(random, count))
    )
    return generators.labelled_by_teacher(context, generator, weights)


def keep(context: Context, folder: Path) -> None:
    """The teacher is all that inversion needs."""
