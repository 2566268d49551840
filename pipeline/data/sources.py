"""Where one image is, and reading many of them ahead of their use."""

import io
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import BinaryIO, TypeVar

import numpy as np
from PIL import Image

from ..machine import cores
from ..store.manifest import PixelFormat
from .decoding import Picture, UnreadableError, decode, squash, to_rgb
from .pixel_range import as_bytes

Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True, slots=True)
class Excerpt:
    """An encoded image inside a larger file."""

    file: Path
    offset: int
    length: int

    def open(self, mode: str) -> BinaryIO:
        with self.file.open("rb") as file:
            file.seek(self.offset)
            return io.BytesIO(file.read(self.length))


@dataclass(frozen=True, slots=True)
class InMemory:
    """An encoded image, such as an upload."""

    content: bytes = field(repr=False)
    name: str | None = None

    def open(self, mode: str) -> BinaryIO:
        return io.BytesIO(self.content)


@dataclass(frozen=True, slots=True)
class Decoded:
    """An image whose pixels are at hand, at one size."""

    source: "Source"
    pixels: np.ndarray


@dataclass(frozen=True, slots=True)
class Turned:
    source: "Source"
    quarters: int


Encoded = Path | Excerpt | InMemory
Source = Encoded | Decoded | Turned | Picture


def name_of(source: Source) -> str | None:
    """None for an image that has none, such as an array."""
    if isinstance(source, Decoded):
        return name_of(source.source)
    return str(source) if isinstance(source, Path) else getattr(source, "name", None)


def turned(source: Source, quarters: int) -> Source:
    return np.rot90(source, quarters) if isinstance(source, np.ndarray) else Turned(source, quarters)


def open_encoded(source: Encoded) -> BinaryIO:
    try:
        return source.open("rb")
    except OSError as error:
        raise UnreadableError(f"it cannot be read ({error.strerror})") from None


def picture_to_rgb(picture: Picture, pixel_format: PixelFormat, from_file: bool) -> Image.Image:
    if isinstance(picture, np.ndarray):
        values = as_bytes(picture, pixel_format, from_file)
        picture = Image.fromarray(values[..., 0] if values.shape[-1] == 1 else values)
    return to_rgb(picture, pixel_format)


def rgb_of(source: Source, size: int, pixel_format: PixelFormat) -> Image.Image:
    """The picture in its own shape, and at least `size` pixels high and wide if it ever was."""
    if isinstance(source, Decoded):
        return rgb_of(source.source, size, pixel_format)
    if isinstance(source, Turned):
        return rgb_of(source.source, size, pixel_format).rotate(90 * source.quarters, expand=True)
    if isinstance(source, Picture):
        return picture_to_rgb(source, pixel_format, from_file=False)
    with open_encoded(source) as file:
        return picture_to_rgb(decode(file, size), pixel_format, from_file=True)


def pixels_of(source: Source, size: int, pixel_format: PixelFormat) -> np.ndarray:
    """The whole picture, squashed to `size` x `size` RGB bytes."""
    ready = source.pixels if isinstance(source, Decoded) else source
    if isinstance(ready, np.ndarray) and ready.shape == (size, size, 3) and ready.dtype == np.uint8:
        return ready
    if isinstance(source, Turned):
        return np.rot90(pixels_of(source.source, size, pixel_format), source.quarters)
    return squash(rgb_of(source, size, pixel_format), size, pixel_format.interpolation)


def ahead(function: Callable[[Item], Result], items: Iterable[Item], chunk: int) -> Iterator[list[Result]]:
    """Results by the chunk, from all cores, with the next chunk under way while the caller works."""
    remaining, pool = iter(items), ThreadPoolExecutor(cores())
    try:
        pending = [pool.submit(function, item) for item in islice(remaining, chunk)]
        while pending:
            ready = [future.result() for future in pending]
            pending = [pool.submit(function, item) for item in islice(remaining, chunk)]
            yield ready
    finally:
        pool.shutdown(cancel_futures=True)
