"""growhead's decoding, as TensorFlow operations that travel inside an export. What they cannot match, they refuse."""

from types import SimpleNamespace

import numpy as np
import tensorflow as tf

from ....models.backbones.scaling import LUMA
from ....models.graph import Tensor
from ...data.decoding import NEARLY_WHITE
from ...store.manifest import PixelFormat
from .blueprint import resize_as_pillow

# What stands just before the orientation: its EXIF entry, big- and little-endian, and XMP's two spellings.
_EXIF_ORIENTATION = b"\x01\x12\0\x03\0\0\0\x01\0", b"\x12\x01\x03\0\x01\0\0\0"
_XMP_ORIENTATION = b'tiff:Orientation="', b"<tiff:Orientation>"
_P3_TO_SRGB = np.array([[1.2249, -0.2249, 0], [-0.0421, 1.0421, 0], [-0.0196, -0.0786, 1.0983]], np.float32).T
_OPS = SimpleNamespace(
    **{
        name: getattr(tf, name)
        for name in ("abs", "cast", "floor", "matmul", "maximum", "minimum", "reshape", "transpose")
    },
    arange=tf.range,
    sum=tf.reduce_sum,
    length=lambda x, axis: tf.cast(tf.shape(x)[axis], "float64"),
)


def resize(images: Tensor, size: int, interpolation: str) -> Tensor:
    return tf.ensure_shape(resize_as_pillow(images, size, interpolation, _OPS), (None, size, size, 3))


def _byte_after(content: Tensor, marker: bytes) -> Tensor:
    """-1 if the marker is absent."""
    parts = tf.strings.split(content, marker, maxsplit=1)
    following = tf.cast(tf.io.decode_raw(parts[-1], "uint8", fixed_length=1)[0], "int32")
    return tf.where(tf.size(parts) > 1, following, -1)


def _has(content: Tensor, *markers: bytes) -> Tensor:
    return tf.reduce_any([_byte_after(content, marker) >= 0 for marker in markers])


def _named(name: str) -> tuple[bytes, bytes]:
    return name.encode(), name.encode("utf-16-be")


def _has_profile(content: Tensor) -> Tensor:
    return _has(content, b"ICC_PROFILE\0", b"acspAPPL", b"acspMSFT", b"acsp\0\0\0\0") | (
        _is_png(content) & _has(content, b"iCCP")
    )


def _is_png(content: Tensor) -> Tensor:
    return tf.strings.substr(content, 0, 4) == b"\x89PNG"


def _unmatched(content: Tensor, pixel_format: PixelFormat) -> dict[str, Tensor]:
    header = tf.io.decode_raw(content, "uint8", fixed_length=32)
    start = tf.strings.substr(content, 0, 2)
    gif_flags = _byte_after(content, b"\x21\xf9\x04")
    cmyk = tf.cond(
        tf.io.is_jpeg(content), lambda: tf.io.extract_jpeg_shape(content)[2] == 4, lambda: tf.constant(False)
    )
    cases = {
        "a 16-bit PNG": _is_png(content) & (header[24] == 16),
        "a PNG with EXIF as text": _has(content, b"Raw profile type exif"),
        "a BMP that is not 24-bit": (start == b"BM") & (header[28] != 24),
        "a GIF with transparency": (start == b"GI") & (gif_flags >= 0) & (gif_flags % 2 == 1),
        "an animated WebP": (start == b"RI") & (header[15] == ord("X")) & (header[20] // 2 % 2 == 1),
        "a CMYK JPEG": cmyk,
    }
    if pixel_format.colour_profiles:
        known = _has(content, *_named("sRGB"), *_named("Display P3"))
        cases["a colour profile other than sRGB or Display P3"] = _has_profile(content) & ~known
    return cases


def _pixels(content: Tensor, size: int) -> Tensor:
    """A large JPEG is decoded at down to an eighth, as Pillow's draft does."""

    def jpeg() -> Tensor:
        room = tf.reduce_min(tf.io.extract_jpeg_shape(content)[:2]) // size
        halvings = tf.reduce_sum(tf.cast(room >= [2, 4, 8], "int32"))
        branches = [
            lambda ratio=ratio: tf.io.decode_jpeg(content, ratio=ratio, dct_method="INTEGER_ACCURATE")
            for ratio in (1, 2, 4, 8)
        ]
        return tf.switch_case(halvings, branches)

    image = tf.cond(tf.io.is_jpeg(content), jpeg, lambda: tf.io.decode_image(content, expand_animations=False))
    return tf.cast(tf.ensure_shape(image, (None, None, None)), "float32")


def _from_display_p3(colour: Tensor) -> Tensor:
    x = colour / 255
    linear = tf.clip_by_value(tf.where(x < 0.04045, x / 12.92, ((x + 0.055) / 1.055) ** 2.4) @ _P3_TO_SRGB, 0, 1)
    return tf.round(255 * tf.where(linear < 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055))


def _upright(image: Tensor, content: Tensor) -> Tensor:
    found = [_byte_after(content, marker) for marker in _EXIF_ORIENTATION]
    found += [_byte_after(content, marker) - ord("0") for marker in _XMP_ORIENTATION]
    candidates = tf.stack([*found, 1])
    orientation = candidates[candidates >= 0][0]

    def among(*values: int) -> Tensor:
        return tf.reduce_any(orientation == values)

    image = tf.cond(among(5, 6, 7, 8), lambda: tf.transpose(image, (1, 0, 2)), lambda: image)
    image = tf.where(among(2, 3, 6, 7), image[:, ::-1], image)
    return tf.where(among(3, 4, 7, 8), image[::-1], image)


def decode(content: Tensor, size: int, pixel_format: PixelFormat) -> Tensor:
    """One encoded image: upright, in sRGB, on its background and resized."""
    checks = [
        tf.debugging.Assert(~found, [f"serve_bytes cannot read {case} as growhead does. Convert it first."])
        for case, found in _unmatched(content, pixel_format).items()
    ]
    with tf.control_dependencies(checks):
        image = _pixels(tf.identity(content), size)
    channels = tf.shape(image)[-1]
    alpha = tf.where(channels % 2 == 0, image[..., -1:] / 255, 1.0)
    colour = tf.ensure_shape(tf.gather(image, tf.where(channels < 3, [0, 0, 0], [0, 1, 2]), axis=2), (None, None, 3))
    if pixel_format.colour_profiles:
        is_p3 = _has_profile(content) & _has(content, *_named("Display P3"))
        colour = tf.cond(is_p3, lambda: _from_display_p3(colour), lambda: colour)
    would_vanish = tf.reduce_sum(colour * LUMA * alpha) > NEARLY_WHITE * tf.reduce_sum(alpha)
    background = tf.where(would_vanish & pixel_format.dark_behind_white, 0.0, 255.0)
    flat = tf.round(colour * alpha + background * (1 - alpha))
    return resize(_upright(flat, content)[None], size, pixel_format.interpolation)[0]
