"""Asking a network that has just been trained, through the step that is already compiled."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..data.examples import Examples
from ..store.manifest import Network
from ..store.stages import Stage
from .network import read_weights
from .student import load_trainable
from .trainer import Trained

CKA_VALUES = 4096  # of each layer; a thousand whole maps of a large image would take gigabytes


def _thinned(layer: Any) -> np.ndarray:
    """The same random choice of values for every image and model."""
    flat = np.asarray(layer).reshape(len(layer), -1)
    width = flat.shape[1]
    chosen = np.random.default_rng(0).choice(width, min(width, CKA_VALUES), replace=False)
    return flat[:, np.sort(chosen)]


@dataclass(frozen=True)
class Probe:
    """A `Runtime` that gives logits, and can also show its layers."""

    trained: Trained
    network: Network

    @property
    def batch_size(self) -> int:
        return self.trained.engine.infer_batch

    def __call__(self, pixels: np.ndarray) -> list[np.ndarray]:
        classes = len(self.trained.task.classes)
        return self.trained.engine.infer_pixels(
            self.trained.weights, pixels, lambda outputs: [outputs.logits[:, :classes]]
        )

    def activations(self, examples: Examples, earlier: Stage | None = None) -> list[np.ndarray]:
        """The logits, and then ever earlier layers: of this network, or of an earlier stage of it."""
        weights = self.trained.weights
        if earlier:
            weights = read_weights(load_trainable(earlier), weights.capacity)
        return self.trained.engine.infer(
            weights, examples, lambda outputs: [outputs.logits, *map(_thinned, outputs.depths)]
        )
