"""Deep generative replay (Shin et al., 2017): a stage keeps a variational autoencoder of all the images so far."""

from pathlib import Path

import numpy as np
from keras import ops

from ....models.graph import Tensor
from ...store import layout
from ...store.files import write_arrays
from ..feed import Replay
from . import generators
from .context import Context

PIXEL_DEVIATION = 0.15 * 255  # of the decoder's Gaussian


def open_source(context: Context) -> Replay:
    decoder, stored = generators.build(context, generators.decoder), list(context.stored(layout.GENERATOR).values())
    return generators.labelled_by_teacher(context, decoder, stored[: len(decoder.weights)])


def keep(context: Context, folder: Path) -> None:
    """Trains on this task's images and on the parent's samples, in proportion to their classes."""
    settings, examples = context.settings, context.task.examples
    decoder, encoder = (generators.build(context, network) for network in (generators.decoder, generators.encoder))
    split, count = len(decoder.weights), settings.training.batch_size
    old_share = context.inputs.old.sum() / np.maximum(context.inputs.old, context.inputs.present).sum()
    replayed = min(round(count * old_share), count - 1)
    old = open_source(context) if replayed > 1 else None

    def inputs(random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        made = [old(random, replayed)[0]] if old else []
        real = examples.select(random.integers(0, len(examples), count - replayed * len(made)))
        images = np.concatenate([real.pixels(settings.network.image_size), *made])
        return images.astype(np.float32), generators.noise(random, count)

    def negative_bound(weights: list[Tensor], images: Tensor, noise: Tensor) -> Tensor:
        mean, log_variance = ops.split(generators.apply(encoder, weights[split:], images), 2, axis=1)
        decoded = generators.apply(decoder, weights[:split], mean + ops.exp(log_variance / 2) * noise)
        divergence = ops.sum(ops.square(mean) + ops.exp(log_variance) - 1 - log_variance)
        return (ops.sum(ops.square((decoded - images) / PIXEL_DEVIATION)) + divergence) / (2 * count)

    fresh = decoder.get_weights() + encoder.get_weights()
    start = list(context.stored(layout.GENERATOR).values()) if context.task.parent else fresh
    weights = generators.minimise(context, negative_bound, start, inputs)
    write_arrays(folder / layout.GENERATOR, {str(index): array for index, array in enumerate(weights)})
