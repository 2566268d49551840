"""The training step on JAX. Nothing here needs TensorFlow."""

from collections.abc import Callable
from typing import Any

import jax
import keras
import numpy as np

from ...configs.settings import Settings
from ...models.graph import Tensor
from .devices import hardware
from .engine import Engine
from .network import Weights
from .objective import Lesson
from .step import State


class JaxEngine(Engine):
    fisher_batch = 8

    def __init__(self, classifier: keras.Model, settings: Settings, fast: bool = True) -> None:
        super().__init__(classifier, settings, lambda f, weights: jax.grad(f, has_aux=True)(weights), fast)
        # A compiled loop hides a GPU's launch costs, but slows a CPU's convolutions tenfold.
        self.steps_per_call = 16 if hardware().accelerated else 1
        self._train = jax.jit(self._steps, donate_argnums=0)
        self._gather = jax.jit(lambda data, indices: (data[0][indices], data[1][indices]))

    def compile(self, function: Callable[..., Any]) -> Callable[..., Any]:
        return jax.jit(function)

    def _steps(self, state: State, lesson: Lesson, batches: tuple[Tensor, ...], count: Tensor) -> State:
        def one(index: Tensor, state: State) -> State:
            *batch, rate = (part[index] for part in batches)
            return self.step.update(state, lesson, *self.step.gradients(state, lesson, *batch), rate)

        return one(0, state) if self.steps_per_call == 1 else jax.lax.fori_loop(0, count, one, state)

    def load(self, state: State, lesson: Lesson, images: np.ndarray, labels: np.ndarray) -> None:
        self._state = jax.tree.map(jax.numpy.array, state)  # copies, because the step consumes its state
        self._lesson, self._data = jax.device_put((lesson, (images, labels)))

    def train(self, indices: np.ndarray, draws: np.ndarray, rates: np.ndarray) -> None:
        rows = np.arange(self.steps_per_call) % len(rates)  # a short call keeps the compiled shape
        batches = (*self._gather(self._data, indices[rows]), draws[rows], rates[rows])
        self._state = self._train(self._state, self._lesson, batches, len(rates))

    def take_loss_sums(self) -> np.ndarray:
        sums = np.array(self._state.loss_sums)
        self._state = self._state._replace(loss_sums=jax.numpy.zeros_like(sums))
        return sums

    def unload(self) -> None:
        del self._data

    def state(self) -> State:
        return jax.tree.map(np.array, self._state)

    def example_gradients(self, weights: Weights, lesson: Lesson, images: Tensor, labels: Tensor) -> list[Tensor]:
        return jax.vmap(self.exact.example_gradients, (None, None, 0, 0))(weights, lesson, images, labels)
