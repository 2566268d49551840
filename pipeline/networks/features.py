"""A network's features for a set of examples."""

from typing import NamedTuple

import numpy as np

from ...metrics.near_copies import THUMBNAIL_SIDE
from ..data.examples import Examples
from .runtimes import Runtime


class Extracted(NamedTuple):
    features: np.ndarray  # (images, width), the outputs side by side
    thumbnails: np.ndarray  # (images, side, side) of grey, to find near-copies by


class FeatureCache:
    """Spares a network the images that it has seen, while there is room. It lives in memory only."""

    def __init__(self, megabytes: int = 0) -> None:
        self._room = megabytes << 20
        self._rows: dict[tuple[str, bytes], np.ndarray] = {}

    def get(self, key: tuple[str, bytes]) -> np.ndarray | None:
        return self._rows.get(key)

    def put(self, key: tuple[str, bytes], row: np.ndarray) -> None:
        if row.nbytes <= self._room and key not in self._rows:
            self._rows[key] = row.copy()
            self._room -= row.nbytes

    def clear(self) -> None:
        self._room += sum(row.nbytes for row in self._rows.values())
        self._rows.clear()


def _thumbnails(pixels: np.ndarray) -> np.ndarray:
    edges = np.linspace(0, pixels.shape[1], THUMBNAIL_SIDE, endpoint=False).astype(int)
    sums = np.add.reduceat(np.add.reduceat(pixels, edges, axis=1, dtype=np.float32), edges, axis=2)
    sides = np.diff(edges, append=pixels.shape[1])
    return (sums.sum(3) / np.outer(sides, sides)).reshape(len(pixels), -1).astype(np.float32)


def _rows(runtime: Runtime, examples: Examples) -> np.ndarray:
    batches = examples.batches(runtime.network.image_size, runtime.batch_size)
    return np.concatenate([np.hstack([*runtime(pixels), _thumbnails(pixels)]) for pixels in batches])


def extract(runtime: Runtime, examples: Examples, cache: FeatureCache | None = None) -> Extracted:
    """`examples` have been read."""
    cache = cache or FeatureCache()
    keys = [(runtime.network.identity, digest) for digest in examples.content_digests]
    rows = [cache.get(key) for key in keys]
    missing = [index for index, row in enumerate(rows) if row is None]
    if missing:
        for index, row in zip(missing, examples.select(missing).by_shares(lambda share: _rows(runtime, share))):
            rows[index] = row
            cache.put(keys[index], row)
    joined = np.array(rows)
    thumbnail_values = THUMBNAIL_SIDE**2
    return Extracted(
        joined[:, :-thumbnail_values], joined[:, -thumbnail_values:].reshape(-1, THUMBNAIL_SIDE, THUMBNAIL_SIDE)
    )
