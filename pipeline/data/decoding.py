"""The one way from a file or an array to the pixels that a network sees."""

import io
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pi_heif
from PIL import Image, ImageOps, UnidentifiedImageError

from ... import GrowheadError

pi_heif.register_heif_opener()
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # MOST_PIXELS rules instead

MOST_PIXELS = 150_000_000
# Named, because Pillow would otherwise hand some formats to outside programs.
FORMATS = ("JPEG", "PNG", "WEBP", "HEIF", "TIFF", "BMP", "GIF", "AVIF", "PPM")


class UnreadableError(GrowheadError):
    """A file that is not a usable image."""


def _to_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I"):  # 16-bit grey, which Pillow would clip to white
        image = Image.fromarray(np.clip(np.asarray(image) / 257 + 0.5, 0, 255).astype(np.uint8))
    elif image.mode == "F":
        image = Image.fromarray(as_bytes(np.asarray(image)))
    if image.has_transparency_data:
        return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA")).convert("RGB")
    return image if image.mode == "RGB" else image.convert("RGB")


def _fit(image: Image.Image, size: int) -> np.ndarray:
    return np.asarray(_to_rgb(image).resize((size, size), Image.Resampling.BILINEAR))


def decode(content: bytes | Path, size: int) -> np.ndarray:
    """The whole upright picture (a first frame; on white if transparent) as `size` x `size` RGB bytes."""
    too_large = UnreadableError(f"it is over the limit of {MOST_PIXELS // 10**6} million pixels")
    try:
        with Image.open(io.BytesIO(content) if isinstance(content, bytes) else content, formats=FORMATS) as image:
            if image.width * image.height > MOST_PIXELS:
                raise too_large
            image.draft(None, (size, size))  # a large JPEG decodes at down to an eighth of its size
            ImageOps.exif_transpose(image, in_place=True)
            return _fit(image, size)
    except UnreadableError:
        raise
    except Image.DecompressionBombError:
        raise too_large from None
    except UnidentifiedImageError:
        raise UnreadableError("it is not an image in a known format") from None
    except Exception as error:  # decoders raise all sorts on broken files
        raise UnreadableError(f"it cannot be read ({error})") from None


def from_pillow(image: Image.Image) -> np.ndarray:
    return np.asarray(_to_rgb(ImageOps.exif_transpose(image)))


def resize(pixels: np.ndarray, size: int) -> np.ndarray:
    """An image from `as_images`, treated as its file would be."""
    if pixels.shape == (size, size, 3):
        return pixels
    return _fit(Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels), size)


def as_bytes(values: np.ndarray) -> np.ndarray:
    """Floats that never pass 1 are read as 0..1, uint16 past 255 as 0..65535, and the rest as 0..255."""
    if values.dtype == np.uint8:
        return values
    if values.dtype.kind not in "biuf":
        raise GrowheadError(f"Expected images as numbers, received {values.dtype}.")
    least, most = values.min(initial=0), values.max(initial=0)
    unit = values.dtype.kind in "bf" and most <= 1.001
    white = 1 if unit else 65535 if values.dtype == np.uint16 and most > 255 else 255
    if not (least >= -0.001 and most <= white * 1.001):
        raise GrowheadError(
            f"Expected pixels in 0..255 or 0..1, received {least:g}..{most:g}. Pass images that are not normalised."
        )
    return np.clip(values.astype(np.float32) * (255 / white) + 0.5, 0, 255).astype(np.uint8)


def as_images(images: Any) -> np.ndarray:
    """A batch as bytes of shape (images, height, width, channels)."""
    array = np.asarray(images)
    if array.ndim == 3:
        array = array[..., None]
    elif array.ndim == 4 and array.shape[-1] > 4 and array.shape[1] in (1, 3):
        array = array.transpose(0, 2, 3, 1)
    if array.ndim != 4 or array.shape[-1] > 4 or 0 in array.shape[1:]:
        raise GrowheadError(f"Expected images shaped (count, height, width[, channels]); received {array.shape}.")
    return as_bytes(array)
