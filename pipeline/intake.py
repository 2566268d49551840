"""Checking a task's photos, and its test photos, before anything is learned."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .. import GrowheadError
from . import cluster
from .console import listing, notice
from .data import matching, reading
from .data.examples import Examples
from .store.manifest import Manifest
from .task import Task


def require_images(examples: Examples) -> None:
    if empty := [name for name, count in zip(examples.class_names, examples.counts()) if not count]:
        raise GrowheadError(f"Empty class: {listing(empty)} has no readable image. Add some or remove the folder.")


def too_few(examples: Examples, fewest: int) -> list[str]:
    """The classes with some, but fewer than this many, distinct photos."""
    distinct = {(label, digest) for label, digest in zip(examples.labels.tolist(), examples.pixel_digests)}
    counts = np.bincount([label for label, _ in distinct], minlength=len(examples.class_names))
    return [name for name, count in zip(examples.class_names, counts) if 0 < count < fewest]


def checked(task: Task, fewest_photos: int) -> Task:
    """With its images read, labelled among all the model's classes, and in a fixed order."""
    listed = task.settings, task.classes, task.examples.labels.tobytes()
    cluster.require_same(listed, "The workers were given different flags or images. Start them all with one command.")
    size = task.settings.network.image_size
    examples = reading.read(task.examples, size, task.before.pixel_format, settle_range=True)
    require_images(examples)
    if small := too_few(examples, fewest_photos):
        raise GrowheadError(
            f"{listing(small)}: fewer than {fewest_photos} distinct photos. The model stores each class's mean, "
            "which would then stand for a photo. Add photos, or accept that with a lower --min_photos."
        )
    examples = examples.relabel(list(dict.fromkeys([*task.before.classes, *examples.class_names])))
    # In order of content, so that neither file names nor the data's source affect the result.
    order = np.lexsort((np.array(examples.content_digests, "S32"), examples.labels))
    return replace(task, examples=examples.select(order))


def test_photos(examples: Examples, manifest: Manifest, task: str = "") -> Examples:
    """The readable ones of the model's classes, labelled as it does."""
    known, strangers = matching.split_by_model(examples, manifest, task)
    if len(strangers):
        notice(f"Left out {listing(strangers.class_names)}: not among the model's classes.")
    readable = reading.read(known, manifest.settings.network.image_size, manifest.pixel_format)
    if not readable.counts().any():
        raise matching.no_test_photos(manifest)
    return readable


def refuse_base_names(names: Sequence[str], manifest: Manifest, teaches_base_classes: bool) -> None:
    taken = sorted(set(names) & set(manifest.classes[: manifest.base_classes]))
    if taken and not teaches_base_classes:
        raise GrowheadError(
            f"The base model already has {listing(taken)}, and with --extension=single_network such a class cannot "
            "take photos. Leave them out, or give their folder another name. To replace the class, run learn "
            "without PHOTOS first, and then `growhead remove MODEL CLASS`."
        )
