"""Rehearsal: a stage keeps --coreset_size training images, shared evenly among the classes seen."""

from pathlib import Path

import numpy as np

from ...data.examples import Examples
from ...store import layout
from ...store.files import write_arrays
from ..feed import Replay
from .context import Context


def open_source(context: Context) -> Replay:
    stored = context.stored(layout.CORESET)

    def draw(random: np.random.Generator, count: int) -> tuple[np.ndarray, np.ndarray]:
        chosen = random.integers(0, len(stored["labels"]), count)
        return stored["images"][chosen], stored["labels"][chosen]

    return draw


def keep(context: Context, folder: Path) -> None:
    examples = context.task.examples
    if context.task.parent:
        old = context.stored(layout.CORESET)
        labels = np.concatenate([old["labels"], examples.labels])
        examples = Examples(
            [*old["images"], *examples.sources], labels, examples.class_names, pixel_format=examples.pixel_format
        )
    kept = examples.sample(context.settings.retention.coreset_size, context.settings.seed)
    write_arrays(
        folder / layout.CORESET, {"images": kept.pixels(context.settings.network.image_size), "labels": kept.labels}
    )
