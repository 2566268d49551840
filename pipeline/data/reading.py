"""The one pass that checks each photo: it decodes it, takes its digests and sees how deep its pixels are."""

import hashlib
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ... import GrowheadError
from .. import cluster
from ..console import notice, progress
from ..store.manifest import PixelFormat
from .decoding import Picture, UnreadableError, decode, squash
from .examples import DIGESTS, Examples
from .pixel_range import WHITE_LEVELS, RangeError, as_bytes, needed_level, settled
from .sources import Decoded, Encoded, Source, ahead, name_of, open_encoded, picture_to_rgb, pixels_of

# Decoded photos are kept in memory up to this size and number, never on disk. The rest are decoded again.
KEPT_BYTES, KEPT_PHOTOS = 128 << 20, 4096
_UNREADABLE, _BYTES = -2, -1  # in place of the white level that a photo needs
_ROW = np.dtype([("digests", DIGESTS), ("level", "<i8")])


class _Seen(NamedTuple):
    content: bytes = bytes(32)
    picture: bytes = bytes(32)
    level: int = _UNREADABLE
    pixels: np.ndarray | None = None
    problem: UnreadableError | None = None


def _sha256(values: np.ndarray) -> bytes:
    return hashlib.sha256(np.ascontiguousarray(values).data).digest()


def _look_at(picture: Picture, size: int, pixel_format: PixelFormat, content: bytes | None) -> _Seen:
    if isinstance(picture, np.ndarray) and picture.dtype != np.uint8:
        level = needed_level(picture)
        if content is None:  # so that arrays of floats are learned in the order that their bytes would be
            content = _sha256(as_bytes(picture, PixelFormat(level)))
        return _Seen(content, _sha256(picture), level)
    if isinstance(picture, np.ndarray) and picture.shape == (size, size, 3):
        pixels = picture
    else:
        rgb = picture_to_rgb(picture, pixel_format, from_file=content is not None)
        pixels = squash(rgb, size, pixel_format.interpolation)
    digest = _sha256(pixels)
    if content is None:
        content = digest if pixels is picture else _sha256(np.asarray(picture))
    return _Seen(content, digest, _BYTES, pixels)


def _look(source: Source, size: int, pixel_format: PixelFormat) -> _Seen:
    try:
        if isinstance(source, Picture):
            return _look_at(source, size, pixel_format, None)
        assert isinstance(source, Encoded)
        with open_encoded(source) as file:
            picture = decode(file, size)
            file.seek(0)
            content = hashlib.file_digest(file, "sha256").digest()  # type: ignore[call-overload]
        return _look_at(picture, size, pixel_format, content)
    except UnreadableError as error:
        return _Seen(problem=error)


def _describe(examples: Examples, index: int) -> str:
    return name_of(examples.sources[index]) or f"image {index}"


def _require_range(examples: Examples, levels: np.ndarray, pixel_format: PixelFormat) -> None:
    """The deepest and the shallowest photo speak for the rest."""
    deep = np.flatnonzero(levels > 0)
    for index in {deep[levels[deep].argmin()], deep[levels[deep].argmax()]} if len(deep) else ():
        try:
            pixels_of(examples.sources[index], 8, pixel_format)
        except RangeError as error:
            raise GrowheadError(f"Cannot use {_describe(examples, index)}: {error}.") from None


def read(examples: Examples, size: int, pixel_format: PixelFormat, settle_range: bool = False) -> Examples:
    """Without the files that cannot be decoded, which are named, and with digests.

    `settle_range` lets photos that are being learned fix the white level, if the model has none yet.
    """
    return read_with_mask(examples, size, pixel_format, settle_range)[0]


def read_with_mask(
    examples: Examples, size: int, pixel_format: PixelFormat, settle_range: bool = False
) -> tuple[Examples, np.ndarray]:
    """`read`, and which of the examples it kept."""
    if examples.digests is not None:
        return examples, np.ones(len(examples), bool)
    sources = list(examples.sources)
    room = min(KEPT_BYTES // (3 * size * size), KEPT_PHOTOS)

    def look(index: int) -> tuple[int, _Seen]:
        return index, _look(examples.sources[index], size, pixel_format)

    def read_share(indices: np.ndarray) -> np.ndarray:
        rows = []
        chunks = ([look(index)] for index in indices) if examples.all_arrays else ahead(look, indices, 64)
        with progress("Reading", len(indices), " images") as bar:
            for chunk in chunks:
                for index, seen in chunk:
                    if isinstance(seen.problem, RangeError) and name_of(sources[index]) is None:
                        raise GrowheadError(f"Cannot use image {index}: {seen.problem}.")
                    if seen.problem:
                        notice(f"Skipped {_describe(examples, index)}: {seen.problem}.")
                    elif seen.pixels is not None and index < room and not isinstance(sources[index], np.ndarray):
                        sources[index] = Decoded(sources[index], seen.pixels)
                    rows.append(((seen.content, seen.picture), seen.level))
                bar.update(len(chunk))
        return np.array(rows, _ROW).view("<i8").reshape(len(rows), _ROW.itemsize // 8)

    rows = np.ascontiguousarray(cluster.by_shares(read_share, len(examples))).view(_ROW).ravel()
    if settle_range:
        before, pixel_format = pixel_format, settled(pixel_format, rows["level"][rows["level"] > 0])
        if pixel_format != before and pixel_format.white_level not in (WHITE_LEVELS[0], WHITE_LEVELS[-1]):
            notice(f"From now on this model takes {pixel_format.white_level} as white in photos deeper than 8 bits.")
    _require_range(examples, rows["level"], pixel_format)
    checked = replace(examples, sources=sources, digests=rows["digests"], pixel_format=pixel_format)
    readable = rows["level"] != _UNREADABLE
    return checked.where(readable), readable
