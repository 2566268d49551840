"""The photos of a task whose features are held in memory, and their folds. The rest are streamed."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...metrics.near_copies import group_near_copies
from ..console import progress
from ..data.examples import Examples
from ..networks.features import FeatureCache, extract
from ..networks.runtimes import Runtime
from .calibrating import FOLDS

BUDGET, FEWEST_PER_CLASS, MOST_PER_CLASS = 8192, 64, 1024
FEWEST_GROUPS = 3  # of near-copies, for a class's held-out figure to mean anything
NOT_HELD = -1
CHUNK = 64


@dataclass(frozen=True)
class Sample:
    examples: Examples
    features: list[np.ndarray]  # of each network
    folds: np.ndarray
    independent: dict[int, int]  # groups of near-copies, by label
    too_alike: set[int]  # labels


def in_sample(examples: Examples, seed: int, fewest_photos: int) -> np.ndarray:
    """A mask. What it leaves of a class is never so little that it would stand for a few photos."""
    counts = examples.counts()
    most = max(int(np.clip(BUDGET // np.count_nonzero(counts), FEWEST_PER_CLASS, MOST_PER_CLASS)), fewest_photos)
    kept = np.where(counts < most + fewest_photos, counts, most)
    return examples.ranks(seed) < kept[examples.labels]


def _extracted(runtime: Runtime, examples: Examples, cache: FeatureCache | None) -> tuple[np.ndarray, np.ndarray]:
    parts = []
    with progress("Features", len(examples), " images") as bar:
        for chunk in examples.chunks(max(CHUNK, 4 * runtime.batch_size)):
            parts.append(extract(runtime, chunk, cache))
            bar.update(len(chunk))
    return np.concatenate([part.features for part in parts]), np.concatenate([part.thumbnails for part in parts])


def take_sample(networks: Sequence[Runtime], examples: Examples, seed: int, cache: FeatureCache | None) -> Sample:
    """Near-copies share a fold, since one would give the other away."""
    features, thumbnails = zip(*(_extracted(runtime, examples, cache) for runtime in networks))
    random = np.random.default_rng(seed)
    folds = np.full(len(examples), NOT_HELD)
    independent, too_alike = {}, set()
    for label in np.unique(examples.labels).tolist():
        own = np.flatnonzero(examples.labels == label)
        groups = group_near_copies(features[0][own], thumbnails[0][own])
        independent[label] = groups.count
        if groups.one_scene or groups.count < FEWEST_GROUPS:
            too_alike.add(label)
        if groups.count > 1:
            folds[own] = random.permutation(groups.count)[groups.index] % FOLDS
    return Sample(examples, list(features), folds, independent, too_alike)
