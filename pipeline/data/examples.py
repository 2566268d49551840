"""Labelled images, decoded when needed."""

import hashlib
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from ..console import notice, progress
from .decoding import UnreadableError, decode, resize

Source = Path | np.ndarray

# Decoded photos are kept in memory up to this size, never on disk. The rest are decoded again.
KEPT_BYTES = 1 << 30


def _in_threads(function: Callable[[Any], Any], items: Sequence[Any], chunk: int) -> Iterator[list[Any]]:
    """Results by the chunk, with the next chunk under way while the caller works."""
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        pending = pool.map(function, items[:chunk])
        for start in range(0, len(items), chunk):
            ready, pending = pending, pool.map(function, items[start + chunk : start + 2 * chunk])
            yield list(ready)


def pixels_of(source: Source, size: int) -> np.ndarray:
    return decode(source, size) if isinstance(source, Path) else resize(source, size)


def read_files(paths: Sequence[Path], size: int, chunk: int = 64) -> Iterator[list[np.ndarray | None]]:
    """Decodes by the chunk. A broken file is named, and gives None."""

    def attempt(path: Path) -> np.ndarray | None:
        try:
            return decode(path, size)
        except UnreadableError as error:
            notice(f"Skipped {path}: {error}.")
            return None

    return _in_threads(attempt, paths, chunk)


@dataclass(frozen=True, eq=False)
class Examples:
    sources: Sequence[Source]
    labels: np.ndarray  # indices into class_names
    class_names: Sequence[str]
    digests: Sequence[bytes] = ()  # of each file or array; set by `readable`, and never stored

    def __len__(self) -> int:
        return len(self.labels)

    def select(self, indices: Sequence[int] | np.ndarray) -> Self:
        digests = [self.digests[index] for index in indices] if self.digests else ()
        sources = [self.sources[index] for index in indices]
        return type(self)(sources, self.labels[np.asarray(indices, int)], self.class_names, digests)

    def relabel(self, class_names: Sequence[str], aliases: dict[str, str] | None = None) -> Self:
        """Only the images of these classes, labelled by position among them."""
        position = {name: index for index, name in enumerate(class_names)}
        mapping = np.array([position.get((aliases or {}).get(name, name), -1) for name in self.class_names], int)
        kept = self.select(np.flatnonzero(mapping[self.labels] >= 0))
        return type(self)(kept.sources, mapping[kept.labels], list(class_names), kept.digests)

    def counts(self) -> np.ndarray:
        return np.bincount(self.labels, minlength=len(self.class_names))

    def present_classes(self) -> list[str]:
        return [name for name, count in zip(self.class_names, self.counts()) if count]

    def readable(self, size: int) -> Self:
        """Without the files that cannot be decoded, and with digests."""
        if self.digests or not len(self):
            return self
        paths = [source for source in self.sources if isinstance(source, Path)]
        decoded = (pixels for chunk in read_files(paths, size) for pixels in chunk)
        kept, sources, digests = [], [], []
        with progress("Reading", len(self), " images") as bar:
            for index, source in enumerate(self.sources):
                bar.update()
                if not isinstance(source, Path):
                    digests.append(hashlib.sha256(source.tobytes()).digest())
                elif (pixels := next(decoded)) is None:
                    continue
                else:
                    digests.append(hashlib.sha256(source.read_bytes()).digest())
                    source = pixels if index * pixels.nbytes < KEPT_BYTES else source
                kept.append(index)
                sources.append(source)
        return type(self)(sources, self.labels[kept], self.class_names, digests)

    def batches(self, size: int, batch_size: int) -> Iterator[np.ndarray]:
        if any(isinstance(source, Path) for source in self.sources):
            yield from map(np.stack, _in_threads(lambda s: pixels_of(s, size), self.sources, batch_size))
            return
        for start in range(0, len(self), batch_size):
            yield np.stack([pixels_of(source, size) for source in self.sources[start : start + batch_size]])

    def pixels(self, size: int) -> np.ndarray:
        images = np.empty((len(self), size, size, 3), np.uint8)
        for start, batch in zip(range(0, len(self), 256), self.batches(size, 256)):
            images[start : start + 256] = batch
        return images

    def ranks(self, seed: int) -> np.ndarray:
        """Each image's place in a shuffle of its class."""
        order = np.lexsort((np.random.default_rng(seed).random(len(self)), self.labels))
        ranks = np.empty(len(self), int)
        ranks[order] = np.arange(len(self)) - np.searchsorted(self.labels[order], self.labels[order])
        return ranks

    def split(self, share: float, seed: int = 0) -> tuple[Self, Self]:
        """The rest, and a `share` of each class. A class of two or more images is in both."""
        counts = self.counts()
        held = self.ranks(seed) < np.minimum(np.ceil(counts * share), counts - 1)[self.labels]
        return self.select(np.flatnonzero(~held)), self.select(np.flatnonzero(held))
