"""A model as a value: networks, a head, a calibration and class names."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from ...models.heads import arrays as head_arrays
from ...models.heads.linear import Head, LogitsHead
from ...models.ops import NUMPY, Ops, Tensor
from ..data.examples import Examples
from ..networks.features import FeatureCache, extract
from ..networks.runtimes import Runtime, open_runtime
from ..store import layout
from ..store.manifest import Manifest
from ..store.stages import Stage


class Outputs(NamedTuple):
    logits: Tensor  # (images, classes), calibrated
    probabilities: Tensor  # each task head's on its own
    distance: Tensor | None  # (images, 1) to the nearest class; None if the model cannot tell


def read_head(stage: Stage) -> Head:
    return head_arrays.from_arrays(stage.arrays(layout.HEAD)) if stage.has(layout.HEAD) else LogitsHead()


def outputs_of(features: Sequence[Tensor], head: Head, manifest: Manifest, ops: Ops = NUMPY) -> Outputs:
    """`predict` computes this in NumPy, and the exports lay it out as a graph."""
    temperatures = manifest.calibration.temperatures
    by_column = np.repeat(np.array(temperatures, np.float32), [task.size for task, _ in manifest.heads])[None]
    logits, distance = head(features, by_column if len(temperatures) > 1 else temperatures[0], ops)
    by_task = [
        ops.sigmoid(logits[:, columns]) if task.multi_label else ops.softmax(logits[:, columns], axis=1)
        for task, columns in manifest.heads
    ]
    return Outputs(logits, ops.concatenate(by_task, axis=1), distance)


@dataclass(frozen=True)
class Classifier:
    networks: Sequence[Runtime]
    head: Head
    manifest: Manifest  # has the calibration and the class names

    @classmethod
    def open(cls, stage: Stage) -> Self:
        networks = [open_runtime(stage.path, network) for network in stage.manifest.networks]
        return cls(networks, read_head(stage), stage.manifest)

    @property
    def image_sizes(self) -> list[int]:
        return [runtime.network.image_size for runtime in self.networks]

    @property
    def batch_size(self) -> int:
        return min(runtime.batch_size for runtime in self.networks)

    def on_pixels(self, batches: Sequence[np.ndarray]) -> Outputs:
        """Takes up to `batch_size` images, once at each of `image_sizes`."""
        features = [np.hstack(runtime(pixels)) for runtime, pixels in zip(self.networks, batches)]
        return outputs_of(features, self.head, self.manifest)

    def on_examples(self, examples: Examples, cache: FeatureCache | None = None) -> Outputs:
        features = [extract(runtime, examples, cache).features for runtime in self.networks]
        return outputs_of(features, self.head, self.manifest)

    def is_unknown(self, outputs: Outputs, rate: float = 0.0) -> np.ndarray:
        """For each image. None is, for a model that cannot tell."""
        if outputs.distance is None or self.head.detector is None:
            return np.zeros(len(outputs.logits), bool)
        return outputs.distance[:, 0] > self.head.detector.cut(rate)
