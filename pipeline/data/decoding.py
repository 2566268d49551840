"""The one way from an image file to the picture that a network sees."""

import io
import sys
import warnings
from contextlib import suppress
from functools import lru_cache
from typing import BinaryIO

import numpy as np
import pi_heif
from PIL import Image, ImageCms, ImageOps, UnidentifiedImageError

from ... import GrowheadError
from ..store.manifest import PixelFormat

pi_heif.register_heif_opener()
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # MOST_PIXELS rules instead

MOST_PIXELS = 150_000_000
# Named, because Pillow would otherwise hand some formats to outside programs.
FORMATS = ("JPEG", "PNG", "WEBP", "HEIF", "TIFF", "BMP", "GIF", "AVIF", "PPM")
NEARLY_WHITE = 230
_OTHER_BYTE_ORDER = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}

Picture = Image.Image | np.ndarray  # an array for values deeper than 8 bits, shaped (height, width, channels)


class UnreadableError(GrowheadError):
    """A file that is not a usable image."""


def _load_upright(image: Image.Image) -> Image.Image:
    image.load()
    with suppress(Exception):  # of any kind, from broken tags, after the picture has been turned if it can be
        ImageOps.exif_transpose(image, in_place=True)
    return image


def _sixteen_bit_layout(image: Image.Image) -> str:
    """Such as RGB;16B, for colour of which Pillow keeps only the high bytes."""
    tiles = getattr(image, "tile", None)
    arguments = tiles[0].args if tiles else None
    layout = arguments[0] if isinstance(arguments, tuple) and arguments else arguments
    return layout if isinstance(layout, str) and layout[:-1] in ("RGB;16", "RGBA;16") else ""


def _sixteen_bit_colour(file: BinaryIO, image: Image.Image, layout: str) -> np.ndarray:
    """Decoding again with the bytes in the other order gives the low ones."""
    high = np.asarray(_load_upright(image), np.uint16)
    swapped = layout[:-1] + _OTHER_BYTE_ORDER[layout[-1]]
    again = Image.open(file, formats=FORMATS)
    again.tile = [
        tile._replace(args=(swapped, *tile.args[1:]) if isinstance(tile.args, tuple) else swapped)
        for tile in again.tile
    ]
    return high << 8 | np.asarray(_load_upright(again))


def decode(file: BinaryIO, size: int) -> Picture:
    """The whole upright first frame. A large JPEG is decoded at down to an eighth, but never smaller than `size`."""
    too_large = UnreadableError(f"it is over the limit of {MOST_PIXELS // 10**6} million pixels")
    try:
        image = Image.open(file, formats=FORMATS)
        if image.width * image.height > MOST_PIXELS:
            raise too_large
        if layout := _sixteen_bit_layout(image):
            return _sixteen_bit_colour(file, image, layout)
        image.draft(None, (size, size))
        return as_picture(_load_upright(image))
    except UnreadableError:
        raise
    except Image.DecompressionBombError:
        raise too_large from None
    except UnidentifiedImageError:
        raise UnreadableError("it is not an image in a known format") from None
    except Exception as error:  # decoders raise all sorts on broken files
        raise UnreadableError(f"it cannot be read ({error})") from None


def as_picture(image: Image.Image) -> Picture:
    return np.asarray(image)[..., None] if image.mode[0] in "IF" else image


def from_pillow(image: Image.Image) -> Picture:
    copy = image.copy()
    copy.getexif().update(image.getexif())
    return as_picture(_load_upright(copy))


@lru_cache(maxsize=32)
def _to_srgb(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None for sRGB itself, and for a profile that is broken or is for another mode."""
    with suppress(OSError, ImageCms.PyCMSError):
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if "sRGB" not in (source.profile.profile_description or ""):
            target_mode = "RGBA" if mode == "RGBA" else "RGB"
            return ImageCms.buildTransform(
                source, ImageCms.createProfile("sRGB"), mode, target_mode, flags=ImageCms.Flags.NOCACHE
            )
    return None


def _on_background(image: Image.Image, dark_behind_white: bool) -> Image.Image:
    image = image.convert("RGBA")
    grey_and_alpha = np.asarray(image.convert("LA"), np.float32).reshape(-1, 2)
    grey, alpha = grey_and_alpha.T
    would_vanish = dark_behind_white and grey @ alpha > NEARLY_WHITE * alpha.sum()
    background = Image.new("RGBA", image.size, "black" if would_vanish else "white")
    return Image.alpha_composite(background, image)


def to_rgb(image: Image.Image, pixel_format: PixelFormat) -> Image.Image:
    profile = image.info.get("icc_profile") if pixel_format.colour_profiles else None
    if image.has_transparency_data:
        image = image.convert("RGBA")
    if isinstance(profile, bytes) and (transform := _to_srgb(profile, image.mode)):
        image = transform.apply(image)
    if image.has_transparency_data:
        image = _on_background(image, pixel_format.dark_behind_white)
    return image if image.mode == "RGB" else image.convert("RGB")


def squash(image: Image.Image, size: int, interpolation: str) -> np.ndarray:
    """Width first. Left to itself, Pillow's order depends on its version, and the order changes the rounding."""
    resampling = Image.Resampling[interpolation.upper()]
    narrower = image.resize((size, image.height), resampling)
    return np.asarray(narrower.resize((size, size), resampling))
