"""What the trainer needs from a backend. One engine serves all the tasks of a run."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from operator import itemgetter
from typing import Any

import keras
import numpy as np

from ...configs.settings import Settings
from ...losses import diagonal_fisher
from ...models.graph import Substitute, Tensor
from ...models.small_maps import as_matrix_products
from .devices import hardware, one_dnn_is_off
from .network import Network, Outputs, Weights
from .objective import Lesson, Objective
from .step import Differentiate, State, Step


class Engine(ABC):
    replicas = 1
    steps_per_call = 1
    fisher_batch = 1

    def __init__(self, classifier: keras.Model, settings: Settings, differentiate: Differentiate, fast: bool) -> None:
        self.precision = hardware().precision(settings.precision)
        layer = settings.featkd_layer

        def step(precision: str, synchronized: bool) -> Step:
            paths = self.fast_paths() if fast and not hardware().accelerated else []
            network = Network(classifier, layer, precision, paths, synchronized)
            return Step(Objective(network, settings), differentiate, precision)

        self.step = step(self.precision, self.replicas > 1)
        # Evaluation and the Fisher use float32, like the saved classifier.
        self.exact = self.step if self.precision == "float32" else step("float32", False)
        self._forward = self.compile(lambda weights, x: self.exact.objective.network(weights, x, False)[0])
        self._add_fisher = self.compile(self._fisher_step)

    def fast_paths(self) -> list[Substitute]:
        # oneDNN's convolutions are the quicker from 4x4 maps up; TensorFlow's own only from 8x8.
        return [as_matrix_products(largest_output=4 if one_dnn_is_off() else 2)]

    @abstractmethod
    def compile(self, function: Callable[..., Any]) -> Callable[..., Any]: ...

    @abstractmethod
    def load(self, state: State, lesson: Lesson, images: np.ndarray, labels: np.ndarray) -> None:
        """Puts a task on the devices."""

    @abstractmethod
    def train(self, indices: np.ndarray, draws: np.ndarray, rates: np.ndarray) -> None:
        """Takes one step per row, for up to `steps_per_call` rows."""

    @abstractmethod
    def take_loss_sums(self) -> np.ndarray:
        """Each term's sum since the last call."""

    @abstractmethod
    def unload(self) -> None:
        """Drops the task's images."""

    @abstractmethod
    def state(self) -> State: ...

    @abstractmethod
    def example_gradients(self, weights: Weights, lesson: Lesson, images: Tensor, labels: Tensor) -> list[Tensor]:
        """Each weight's gradient on each of up to `fisher_batch` images."""

    def fisher(self, weights: Weights, lesson: Lesson, images: np.ndarray, labels: np.ndarray) -> list[np.ndarray]:
        weights, lesson = keras.tree.map_structure(keras.ops.convert_to_tensor, (weights, lesson))
        totals = [keras.ops.zeros_like(weight) for weight in weights.trainable]
        for start in range(0, len(labels), self.fisher_batch):
            rows = slice(start, start + self.fisher_batch)
            totals = self._add_fisher(totals, weights, lesson, images[rows], labels[rows])
        return [np.asarray(total) / len(labels) for total in totals]

    def _fisher_step(self, totals: list[Tensor], weights: Weights, lesson: Lesson, *batch: Tensor) -> list[Tensor]:
        fisher = diagonal_fisher(self.example_gradients(weights, lesson, *batch))
        return [total + batch[1].shape[0] * part for total, part in zip(totals, fisher)]

    def infer(self, weights: Weights, batches: Iterable[np.ndarray], size: int) -> Iterator[Outputs]:
        """Pads each batch to `size` images, because every new shape would be compiled anew."""
        weights = keras.tree.map_structure(keras.ops.convert_to_tensor, weights)
        for batch in batches:
            outputs = self._forward(weights, np.pad(batch, [(0, size - len(batch)), (0, 0), (0, 0), (0, 0)]))
            yield keras.tree.map_structure(itemgetter(slice(len(batch))), keras.tree.map_structure(np.asarray, outputs))
