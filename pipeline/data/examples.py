"""Labelled images, decoded when needed."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ... import GrowheadError
from .. import cluster
from ..store.manifest import PixelFormat
from .decoding import UnreadableError
from .sources import Source, ahead, name_of, pixels_of, turned

# Neither is ever stored. The first tells the same file or array, and the second the same picture.
DIGESTS = np.dtype([("content", "V32"), ("pixels", "V32")])


@dataclass(frozen=True, eq=False)
class Examples:
    sources: Sequence[Source]
    labels: np.ndarray  # indices into class_names
    class_names: Sequence[str]
    # For multi-label images: (images, classes) of bool. `labels` then only spreads the classes over splits.
    targets: np.ndarray | None = None
    # `reading.read` sets these, once it has seen that every image can be read.
    digests: np.ndarray | None = None
    pixel_format: PixelFormat = PixelFormat()

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def multi_label(self) -> bool:
        return self.targets is not None

    @property
    def content_digests(self) -> list[bytes]:
        assert self.digests is not None
        return self.digests["content"].tolist()

    @property
    def pixel_digests(self) -> list[bytes]:
        assert self.digests is not None
        return self.digests["pixels"].tolist()

    def select(self, indices: Sequence[int] | np.ndarray) -> Self:
        rows = np.asarray(indices, int)
        return replace(
            self,
            sources=[self.sources[row] for row in rows],
            labels=self.labels[rows],
            targets=None if self.targets is None else self.targets[rows],
            digests=None if self.digests is None else self.digests[rows],
        )

    def where(self, mask: np.ndarray) -> Self:
        return self.select(np.flatnonzero(mask))

    def chunks(self, size: int) -> Iterator[Self]:
        return (self.select(np.arange(start, min(start + size, len(self)))) for start in range(0, len(self), size))

    def relabel(self, class_names: Sequence[str], aliases: Mapping[str, str] | None = None) -> Self:
        """Only these classes, labelled by position among them. Single-label images of the others are dropped."""
        position = {name: index for index, name in enumerate(class_names)}
        spelled = [(aliases or {}).get(name, name) for name in self.class_names]
        mapping = np.array([position.get(name, -1) for name in spelled], int)
        if self.targets is None:
            kept = self.where(mapping[self.labels] >= 0)
            return replace(kept, labels=mapping[kept.labels], class_names=list(class_names))
        targets = np.zeros((len(self), len(class_names)), bool)
        targets[:, mapping[mapping >= 0]] = self.targets[:, mapping >= 0]
        return replace(self, labels=np.maximum(mapping[self.labels], 0), class_names=list(class_names), targets=targets)

    def with_rotations(self) -> Self:
        """Four times the images and classes: each quarter turn of a class is a class of its own."""
        turns, classes = range(4), len(self.class_names)
        return type(self)(
            [turned(source, turn) for turn in turns for source in self.sources],
            np.concatenate([self.labels + turn * classes for turn in turns]),
            [f"{name} at {90 * turn}" for turn in turns for name in self.class_names],
            pixel_format=self.pixel_format,
        )

    def counts(self) -> np.ndarray:
        if self.targets is not None:
            return self.targets.sum(0)
        return np.bincount(self.labels, minlength=len(self.class_names))

    def present_classes(self) -> list[str]:
        return [name for name, count in zip(self.class_names, self.counts()) if count]

    @property
    def all_arrays(self) -> bool:
        """Then threads cost more than they gain."""
        return all(isinstance(source, np.ndarray) for source in self.sources)

    def batches(self, size: int, batch_size: int) -> Iterator[np.ndarray]:
        def read(source: Source) -> np.ndarray:
            try:
                return pixels_of(source, size, self.pixel_format)
            except UnreadableError as error:
                raise GrowheadError(
                    f"{name_of(source)} changed while in use: {error}. Run the command again."
                ) from None

        if self.all_arrays:
            return (np.stack([read(source) for source in chunk.sources]) for chunk in self.chunks(batch_size))
        return map(np.stack, ahead(read, self.sources, batch_size))

    def pixels(self, size: int) -> np.ndarray:
        images = np.empty((len(self), size, size, 3), np.uint8)
        for start, batch in zip(range(0, len(self), 64), self.batches(size, 64)):
            images[start : start + 64] = batch
        return images

    def by_shares(self, function: Callable[[Self], np.ndarray]) -> np.ndarray:
        """A row for each image, with the work shared among the workers."""
        return cluster.by_shares(lambda indices: function(self.select(indices)), len(self))

    def summed_over_shares(self, function: Callable[[Self], Sequence[np.ndarray]]) -> list[np.ndarray]:
        """Sums over the images, with the work shared among the workers."""
        return [cluster.total(array) for array in function(self.select(cluster.share(len(self))))]

    def ranks(self, seed: int) -> np.ndarray:
        """Each image's place in a shuffle of its class."""
        order = np.lexsort((np.random.default_rng(seed).random(len(self)), self.labels))
        ranks = np.empty(len(self), int)
        ranks[order] = np.arange(len(self)) - np.searchsorted(self.labels[order], self.labels[order])
        return ranks

    def sample(self, most: int, seed: int = 0) -> Self:
        """Up to `most` images, spread evenly over the classes."""
        return self.select(np.argsort(self.ranks(seed), kind="stable")[:most])

    def held_out(self, share: float, seed: int = 0) -> np.ndarray:
        """A mask of a `share` of each class. A class of two or more images is on both sides."""
        counts = np.bincount(self.labels)
        return self.ranks(seed) < np.minimum(np.ceil(counts * share), counts - 1)[self.labels]

    def split(self, share: float, seed: int = 0) -> tuple[Self, Self]:
        """The rest, and the `held_out` images."""
        held = self.held_out(share, seed)
        return self.where(~held), self.where(held)
