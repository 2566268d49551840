"""Finding the photos of one class that are nearly the same: video frames, bursts and augmented exports.

Distances count relative to the class's median, since a field's photos may all be alike.
"""

from dataclasses import dataclass

import numpy as np
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

THUMBNAIL_SIDE = 8
PIXEL_SHARE = 0.25  # of the distance; features alone take a change of exposure for another photo
SURELY_NEAR, PERHAPS_NEAR = 0.5, 0.66
LARGEST_DOUBTFUL_GROUP = 1 / 3  # of the class, so that a chain of look-alikes does not swallow it
# A class whose typical pair is this alike, in pixels and in features, shows a single scene.
ONE_SCENE_CORRELATION, ONE_SCENE_COSINE = 0.85, 0.93


@dataclass(frozen=True)
class Groups:
    index: np.ndarray  # of each photo's group, from 0
    one_scene: bool

    @property
    def count(self) -> int:
        return int(self.index.max()) + 1


def _pair_cosines(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    first, second = (rows.reshape(len(rows), -1) for rows in (first, second))
    lengths = np.linalg.norm(first, axis=1) + 1e-9
    return squareform(first @ second.T / np.outer(lengths, lengths), checks=False)


def _relative_distances(cosines: np.ndarray) -> np.ndarray:
    distances = np.sqrt(np.maximum(1 - cosines, 0)) + 1e-6
    return distances / np.median(distances)


def group_near_copies(features: np.ndarray, thumbnails: np.ndarray) -> Groups:
    """Single-linkage clusters. `thumbnails` is (photos, side, side) of grey, and a mirror image counts as a copy."""
    photos = len(features)
    if photos < 2:
        return Groups(np.zeros(photos, int), False)
    centred = thumbnails - thumbnails.mean((1, 2), keepdims=True)
    correlations = np.maximum(_pair_cosines(centred, centred), _pair_cosines(centred, centred[:, :, ::-1]))
    cosines = _pair_cosines(features, features)
    distances = _relative_distances(cosines) ** (1 - PIXEL_SHARE) * _relative_distances(correlations) ** PIXEL_SHARE
    merges = hierarchy.linkage(distances, "single")
    index = np.arange(photos)
    members = {photo: [photo] for photo in range(photos)}
    for number, (left, right, distance, size) in enumerate(merges):
        if distance < SURELY_NEAR or (distance < PERHAPS_NEAR and size <= LARGEST_DOUBTFUL_GROUP * photos):
            members[photos + number] = members.pop(int(left)) + members.pop(int(right))
            index[members[photos + number]] = photos + number
    one_scene = np.median(correlations) > ONE_SCENE_CORRELATION and np.median(cosines) > ONE_SCENE_COSINE
    return Groups(np.unique(index, return_inverse=True)[1], bool(one_scene))
