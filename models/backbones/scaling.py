"""How a network wants its pixels scaled."""

from typing import Any, NamedTuple

import numpy as np

LUMA = np.array([0.299, 0.587, 0.114], np.float32)


class Scaling(NamedTuple):
    """The mean and deviation of pixels in 0..1, in the network's own order of channels."""

    mean: Any
    deviation: Any
    bgr: bool = False

    @property
    def gain(self) -> np.ndarray:
        """On pixels in 0..255."""
        return 1 / (255 * np.asarray(self.deviation))

    @property
    def offset(self) -> np.ndarray:
        return -np.asarray(self.mean) / np.asarray(self.deviation)


_PYTORCH = Scaling((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
SCALINGS = {
    "none": Scaling(0.0, 1 / 255),
    "unit": Scaling(0.0, 1.0),
    "signed": Scaling(0.5, 0.5),
    "imagenet": _PYTORCH,
    "torch": _PYTORCH,
    "caffe": Scaling((103.939 / 255, 116.779 / 255, 123.68 / 255), 1 / 255, bgr=True),
    "cifar": Scaling((0.5071, 0.4865, 0.4409), (0.2673, 0.2564, 0.2762)),
}
CHOICES = (
    "--normalization=unit for pixels in 0..1, signed for -1..1, none for 0..255, torch for PyTorch's ImageNet mean "
    "and deviation, or caffe for Keras's ResNet50 and VGG"
)


def has_class_token(tokens: int) -> bool:
    """Patches alone fill a square."""
    return tokens == 1 or round(tokens**0.5) ** 2 != tokens
