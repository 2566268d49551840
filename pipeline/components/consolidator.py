"""The analytic method: adds a task to the class statistics while its images still exist."""

import math
import time
from itertools import accumulate, zip_longest
from pathlib import Path

import numpy as np

from ...configs import registry
from ...configs.settings import Settings
from ...models.closed_form import HEADS, Head
from ...models.readout import Encoder, Readout
from ...models.statistics import Statistics
from ..artifacts import layout
from ..artifacts.files import read_arrays, write_arrays
from ..artifacts.stages import Stage
from ..data.examples import Examples
from .features import Extractor, create_extractor
from .types import Candidate, HeldOut, Task, Workspace

# With fewer folds the held-out heads are weaker than the final one, and confidences come out too low.
FOLDS = 10
ENOUGH_HELD_OUT = 400  # images; a large batch stops after the folds that reach this
WIDEST_FOR_FOLDS = 2500  # features; a solve costs their cube


def head_for(settings: Settings) -> Head:
    settings.check_names()
    return HEADS.get(settings.head) or Head(registry.HEADS[settings.head])


def read_head(stage: Stage) -> tuple[Encoder, Statistics]:
    stored = read_arrays(stage.path / layout.STATISTICS)
    statistics = Statistics(stored["counts"], stored["means"], stored["scatter"], float(stored["removed_freedom"]))
    return Readout.from_arrays(read_arrays(stage.path / layout.READOUT)).encoder, statistics


def write_head(folder: Path, head: Head, encoder: Encoder, statistics: Statistics) -> Readout:
    readout = head.readout(encoder, statistics)
    write_arrays(folder / layout.STATISTICS, vars(statistics))
    write_arrays(folder / layout.READOUT, readout.arrays())
    return readout


def cross_validate(
    head: Head, encoder: Encoder, before: Statistics | None, features: np.ndarray, examples: Examples
) -> tuple[Statistics, HeldOut | None]:
    """The statistics of all the images, and each fold's scores from a head that has not seen it.

    A costly head is scored once, on a fifth of the images.
    """
    labels, classes = examples.labels, len(examples.class_names)
    costly = head.per_class or head.projected or features.shape[1] > WIDEST_FOR_FOLDS
    scored = 1 if costly else min(math.ceil(FOLDS * ENOUGH_HELD_OUT / len(labels)), FOLDS)
    folds = np.minimum(examples.ranks(0) % (5 if costly else FOLDS), scored)
    folds[examples.counts()[labels] == 1] = scored  # a lone image cannot be held out

    def gather(chosen: np.ndarray) -> Statistics:
        return head.statistics(encoder, features[chosen], labels[chosen], classes)

    used = np.unique(folds[folds < scored])
    total = gather(folds == scored) + before.widened(classes) if before else gather(folds == scored)
    parts = [gather(folds == fold) for fold in used]
    later = [*accumulate(parts[:0:-1])][::-1]  # later[n] sums the parts after the nth
    scores = []
    for fold, part, rest in zip_longest(used, parts, later):
        scores.append(head.readout(encoder, total + rest if rest else total)(features[folds == fold]))
        total += part
    if not scores:
        return total, None
    return total, HeldOut(np.concatenate(scores), np.concatenate([labels[folds == fold] for fold in used]))


def consolidate(task: Task, folder: Path, workspace: Workspace) -> Candidate:
    settings, head = task.settings, head_for(task.settings)
    if task.parent:
        task.parent.carry(folder, layout.EXTRACTOR, layout.FAST_EXTRACTOR)
    else:
        create_extractor(settings, folder)
    began = time.monotonic()
    extractor = workspace.extractor = workspace.extractor or Extractor(folder, settings.image_size)
    before = None
    if task.parent:
        encoder, before = read_head(task.parent)
    else:
        encoder = head.encoder(extractor.depth_widths, settings.projection_width, settings.seed)
    statistics, held_out = cross_validate(head, encoder, before, extractor(task.examples), task.examples)
    readout = write_head(folder, head, encoder, statistics)
    record = {"seconds": time.monotonic() - began, "images": len(task.examples)}
    return Candidate(lambda examples: readout(extractor(examples)), held_out, record)
