"""Which value is white, in images that are not plain bytes: 10, 12 or 16 bits, or floats.

A model settles that from the first such photos that it learns. From then on, each image is read on its own.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from ... import GrowheadError
from ..store.manifest import PixelFormat
from .decoding import UnreadableError

WHITE_LEVELS = (255, 1023, 4095, 16383, 65535)
UNIT_PEAK = 1.5  # floats up to here are in 0..1, with room for the overshoot of bicubic resizing
OVERSHOOT = 0.15
_STRAY_SHARE = 0.001  # of an image's values, such as hot pixels
_SAMPLED = 1 << 18


class RangeError(UnreadableError):
    """An image's values do not fit the model's range."""


def _peak(values: np.ndarray) -> float:
    if values.dtype.kind not in "biuf":
        raise GrowheadError(f"Expected images as numbers, received {values.dtype}.")
    colours = values[..., :3].ravel()
    sample = np.sort(colours[:: colours.size // _SAMPLED + 1].astype(np.float32))
    strays = int(np.ceil(len(sample) * _STRAY_SHARE)) if len(sample) > 100 else 0
    low, high = float(sample[strays]), float(sample[-1 - strays])
    if not np.isfinite(values).all() or low < -2 * OVERSHOOT * max(high, 1):
        raise RangeError(f"its pixels run {values.min():g}..{values.max():g}. Pass images that are not normalised")
    return high


def _is_unit(values: np.ndarray, peak: float, white_level: int) -> bool:
    """Whole numbers up to 1 are a mask, unless the model knows its images to be deeper."""
    if values.dtype.kind not in "bf" or peak > UNIT_PEAK:
        return False
    return values.dtype.kind == "b" or not white_level or bool(np.any(values != np.round(values)))


def needed_level(values: np.ndarray) -> int:
    """The lowest white level that holds this image; 0 if it is in 0..1."""
    peak = _peak(values)
    if _is_unit(values, peak, 0):
        return 0
    room = 1 + OVERSHOOT if values.dtype.kind == "f" else 1
    return next((level for level in WHITE_LEVELS if peak <= level * room), WHITE_LEVELS[-1])


def settled(pixel_format: PixelFormat, needed_levels: Iterable[int]) -> PixelFormat:
    if pixel_format.white_level or pixel_format.file_white_level:
        return pixel_format
    return replace(pixel_format, white_level=int(max(needed_levels, default=0)))


def _white_level(values: np.ndarray, pixel_format: PixelFormat, from_file: bool) -> int:
    peak = _peak(values)
    level = pixel_format.white_level
    if _is_unit(values, peak, level):
        return 1
    if from_file and values.dtype.kind in "iu" and not level:
        level = pixel_format.file_white_level or WHITE_LEVELS[-1]
        if not pixel_format.file_white_level and peak <= WHITE_LEVELS[-2]:
            raise RangeError(
                f"its 16-bit pixels reach only {peak:g}, and this model has learned no such photo to tell white by. "
                "Save it with 8 bits, or learn some like it"
            )
    if not level and values.dtype == np.uint16 and peak > WHITE_LEVELS[-2]:
        level = WHITE_LEVELS[-1]
    level = level or WHITE_LEVELS[0]
    if peak > level * (1 + OVERSHOOT):
        raise RangeError(
            f"its pixels reach {peak:g}, and this model's white is {level}. Scale it to that, or to 8 bits"
        )
    return level


def as_bytes(values: np.ndarray, pixel_format: PixelFormat, from_file: bool = False) -> np.ndarray:
    """One image, shaped (height, width, channels)."""
    if values.dtype == np.uint8:
        return values
    scaled = values.astype(np.float32) * (255 / _white_level(values, pixel_format, from_file))
    if from_file and values.shape[-1] == 4:  # a file's alpha spans all 16 bits, whatever its colours do
        scaled[..., 3] = values[..., 3] / 257
    return np.clip(scaled + 0.5, 0, 255).astype(np.uint8)
