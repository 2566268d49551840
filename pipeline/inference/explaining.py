"""Where in a photo an answer comes from: how far the answer falls when each part is covered."""

import io
from dataclasses import dataclass

import numpy as np
from PIL import Image
from scipy.special import logsumexp

from ..data.sources import Source, name_of, pixels_of, rgb_of
from .classifier import Classifier, Outputs
from .predictor import UNKNOWN

CELLS, WINDOW_CELLS = 6, 2  # a window covers two by two cells of a grid, and moves by one
PICTURE_SIDE = 448
_HEAT_COLOUR = np.array([255, 60, 0], np.float32)


@dataclass(frozen=True)
class Explanation:
    """A heat map for one photo's answer."""

    path: str | None  # None for an array or bytes
    label: str  # the model's answer
    explained: str  # the class that the map is for; for an unknown photo, the nearest
    confidence: float
    heat: np.ndarray  # in 0..1, with the height and width of `picture`
    picture: Image.Image  # the photo, with the map laid over it

    def png(self) -> bytes:
        content = io.BytesIO()
        self.picture.save(content, "png")
        return content.getvalue()


def _windows() -> np.ndarray:
    """(windows, cells, cells) of bool."""
    starts = np.arange(CELLS - WINDOW_CELLS + 1)[:, None]
    spans = (starts <= np.arange(CELLS)) & (np.arange(CELLS) < starts + WINDOW_CELLS)
    return np.einsum("ar,bc->abrc", spans, spans).reshape(-1, CELLS, CELLS)


def _covered(pixels: np.ndarray, windows: np.ndarray) -> np.ndarray:
    cells = np.arange(len(pixels)) * CELLS // len(pixels)
    masks = windows[:, cells][:, :, cells, None]
    return np.where(masks, pixels.mean((0, 1)).astype(np.uint8), pixels)


def _support(outputs: Outputs, label: int, columns: slice) -> np.ndarray:
    """For each image, a score for the class that does not saturate as a probability does."""
    others = [column for column in range(columns.start, columns.stop) if column != label]
    if not others:
        return outputs.logits[:, label] if outputs.distance is None else -np.log(outputs.distance[:, 0])
    return outputs.logits[:, label] - logsumexp(outputs.logits[:, others], axis=1)


def _overlay(photo: Image.Image, heat: np.ndarray) -> Image.Image:
    """What matters stays bright and turns orange, and the rest goes dark."""
    weight = heat[..., None]
    lit = np.asarray(photo, np.float32) * (0.35 + 0.65 * weight)
    return Image.fromarray((lit + 0.4 * weight**2 * (_HEAT_COLOUR - lit)).astype(np.uint8))


def explain(classifier: Classifier, source: Source) -> Explanation:
    """With task heads, it explains the newest head's answer."""
    manifest = classifier.manifest
    pixels = [pixels_of(source, size, manifest.pixel_format) for size in classifier.image_sizes]
    whole = classifier.on_pixels([each[None] for each in pixels])
    _, columns = manifest.heads[-1]
    label = columns.start + int(whole.logits[0, columns].argmax())

    windows, supports = _windows(), []
    for start in range(0, len(windows), classifier.batch_size):
        covered = [_covered(each, windows[start : start + classifier.batch_size]) for each in pixels]
        supports.append(_support(classifier.on_pixels(covered), label, columns))
    falls = np.maximum(_support(whole, label, columns) - np.concatenate(supports), 0)
    by_cell = np.tensordot(falls, windows, 1) / windows.sum(0)

    photo = rgb_of(source, PICTURE_SIDE, manifest.pixel_format)
    scale = PICTURE_SIDE / max(photo.size)
    photo = photo.resize([max(round(side * scale), 1) for side in photo.size], Image.Resampling.BICUBIC)
    smooth = np.asarray(Image.fromarray(by_cell.astype(np.float32)).resize(photo.size, Image.Resampling.BICUBIC))
    heat = (smooth - smooth.min()) / max(np.ptp(smooth), 1e-9)
    name, unknown = manifest.classes[label], classifier.is_unknown(whole)[0]
    confidence = 0.0 if unknown else float(whole.probabilities[0, label])
    return Explanation(name_of(source), UNKNOWN if unknown else name, name, confidence, heat, _overlay(photo, heat))
