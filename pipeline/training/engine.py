"""What the trainer needs from a backend. One engine serves all the tasks of a run."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import Any

import keras
import numpy as np

from ...configs.settings import Settings
from ...models.graph import Substitute, Tensor
from ...models.small_maps import as_matrix_products
from ..data.examples import Examples
from ..networks.devices import hardware, one_dnn_is_off
from ..networks.keras_files import padded_call
from .inputs import Rows, TaskInputs
from .network import Network, Outputs, Weights
from .objective import Objective
from .step import Differentiate, State, Step


class Engine(ABC):
    replicas = 1  # devices that share a batch, over all workers
    synchronized = False  # whether BatchNorm itself must exchange statistics between them
    steps_per_call = 1
    gradient_batch = 1

    def __init__(self, classifier: keras.Model, settings: Settings, differentiate: Differentiate, fast: bool) -> None:
        self.precision = hardware().precision(settings.training.precision)
        self.differentiate, self._settings, self._fast = differentiate, settings, fast

        def step(precision: str, synchronized: bool) -> Step:
            return Step(
                Objective(self.network(classifier, precision, synchronized), settings), differentiate, precision
            )

        self.step = step(self.precision, self.synchronized)
        # Evaluation and per-image gradients use float32, like the saved classifier.
        self.exact = self.step if self.precision == "float32" else step("float32", False)
        self._forward = self.compile(lambda weights, x: self.exact.objective.network(weights, x, False)[0])
        self.image_size = classifier.inputs[0].shape[1]
        pixels_per_batch = 2**20 if hardware().accelerated else 2**17
        self.infer_batch = int(np.clip(pixels_per_batch // self.image_size**2, 8, 256))
        self._placed: tuple[Any, Any] = None, None
        self._gradient_adders: dict[Any, Callable[..., list[Tensor]]] = {}

    def network(
        self, classifier: keras.Model, precision: str = "", synchronized: bool = False, watch_batch_norm: bool = False
    ) -> Network:
        paths = self.fast_paths() if self._fast and not hardware().accelerated else []
        # Outside the step nothing scales the loss, which float16 needs.
        precision = precision or ("float32" if self.precision == "float16" else self.precision)
        return Network(
            classifier, self._settings.retention.featkd_layer, precision, paths, synchronized, watch_batch_norm
        )

    def fast_paths(self) -> list[Substitute]:
        # oneDNN's convolutions are the quicker from 4x4 maps up; TensorFlow's own only from 8x8.
        return [as_matrix_products(largest_output=4 if one_dnn_is_off() else 2)]

    @abstractmethod
    def compile(self, function: Callable[..., Any]) -> Callable[..., Any]: ...

    @abstractmethod
    def load(self, state: State, inputs: TaskInputs) -> None:
        """Puts a task on the devices."""

    @abstractmethod
    def hold(self, rows: Rows) -> None:
        """Puts the images that `train`'s indices refer to on a device."""

    @abstractmethod
    def train(self, indices: np.ndarray, draws: np.ndarray, rates: np.ndarray) -> None:
        """Takes one step per row, for up to `steps_per_call` rows. A row is this worker's share of a batch."""

    @abstractmethod
    def take_loss_sums(self) -> np.ndarray:
        """Each term's sum since the last call."""

    @abstractmethod
    def unload(self) -> None:
        """Drops the task's images."""

    @abstractmethod
    def state(self) -> State: ...

    @abstractmethod
    def example_gradients(
        self, function: Callable[..., Tensor], weights: Weights, inputs: TaskInputs, images: Tensor, labels: Tensor
    ) -> list[Tensor]:
        """The function's gradient for each weight, on each of up to `gradient_batch` images."""

    def gradient_sums(
        self,
        function: Callable[..., Tensor],
        transform: Callable[[Tensor], Tensor],
        weights: Weights,
        inputs: TaskInputs,
        batches: Iterable[tuple[Tensor, Tensor]],
    ) -> list[np.ndarray]:
        """Σ transform(∂ function / ∂θ) over batches of images and labels, for each weight."""

        def add(totals: list[Tensor], *arguments: Any) -> list[Tensor]:
            gradients = self.example_gradients(function, *arguments)
            return [total + keras.ops.sum(transform(each), axis=0) for total, each in zip(totals, gradients)]

        compiled = self._gradient_adders.setdefault((function, transform), self.compile(add))
        weights, inputs = keras.tree.map_structure(keras.ops.convert_to_tensor, (weights, inputs))
        totals = [keras.ops.zeros_like(weight) for weight in weights.trainable]
        for images, labels in batches:
            for start in range(0, len(labels), self.gradient_batch):
                rows = slice(start, start + self.gradient_batch)
                totals = compiled(totals, weights, inputs, images[rows], labels[rows])
        return [np.asarray(total) for total in totals]

    def infer_pixels(
        self, weights: Weights, pixels: np.ndarray, pick: Callable[[Outputs], list[Tensor]]
    ) -> list[np.ndarray]:
        """The picked outputs in inference mode."""
        if self._placed[0] is not weights:  # an evaluation asks many times
            self._placed = weights, keras.tree.map_structure(keras.ops.convert_to_tensor, weights)

        def forward(images: np.ndarray) -> list[Tensor]:
            return pick(self._forward(self._placed[1], images))

        starts = range(0, len(pixels), self.infer_batch)
        parts = [padded_call(forward, pixels[start : start + self.infer_batch], self.infer_batch) for start in starts]
        return [np.concatenate(output) for output in zip(*parts)]

    def infer(self, weights: Weights, examples: Examples, pick: Callable[[Outputs], list[Tensor]]) -> list[np.ndarray]:
        """`infer_pixels` for examples, with each output flattened to a row for each image."""
        widths: list[int] = []

        def rows(pixels: np.ndarray) -> np.ndarray:
            outputs = [output.reshape(len(pixels), -1) for output in self.infer_pixels(weights, pixels, pick)]
            widths[:] = [output.shape[1] for output in outputs]
            return np.hstack(outputs)

        def of_share(share: Examples) -> np.ndarray:
            return np.concatenate([rows(pixels) for pixels in share.batches(self.image_size, self.infer_batch)])

        joined = examples.by_shares(of_share)
        return np.split(joined, np.cumsum(widths)[:-1], axis=1)
