"""The training step on JAX, with each batch sharded over the local devices. Nothing here needs TensorFlow."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import keras
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from ...configs.settings import Settings
from ...models.graph import Tensor
from ..networks.devices import hardware
from .engine import Engine
from .inputs import Rows, TaskInputs
from .network import Weights
from .step import State


class JaxEngine(Engine):
    gradient_batch = 8

    def __init__(self, classifier: keras.Model, settings: Settings, fast: bool = True) -> None:
        super().__init__(classifier, settings, lambda f, weights: jax.grad(f, has_aux=True)(weights), fast)
        # A compiled loop hides a GPU's launch costs, but slows a CPU's convolutions tenfold.
        self.steps_per_call = 16 if hardware().accelerated else 1
        self._train = jax.jit(self._steps, donate_argnums=0)
        mesh = Mesh(jax.local_devices(), ["batch"])
        self.replicas = mesh.size
        self._everywhere = NamedSharding(mesh, PartitionSpec())
        # The step is written for a whole batch; from this layout XLA works out the exchanges, BatchNorm's too.
        self._by_image = NamedSharding(mesh, PartitionSpec(None, "batch"))
        self._gather = jax.jit(
            lambda rows, indices: jax.tree.map(lambda part: part[indices], rows), out_shardings=self._by_image
        )

    def compile(self, function: Callable[..., Any]) -> Callable[..., Any]:
        return jax.jit(function)

    def _steps(self, state: State, inputs: TaskInputs, batches: tuple[Any, ...], count: Tensor) -> State:
        def one(index: Tensor, state: State) -> State:
            *batch, rate = jax.tree.map(lambda part: part[index], batches)
            return self.step.update(state, inputs, *self.step.gradients(state, inputs, *batch), rate)

        return one(0, state) if self.steps_per_call == 1 else jax.lax.fori_loop(0, count, one, state)

    def load(self, state: State, inputs: TaskInputs) -> None:
        copy = jax.tree.map(jax.numpy.array, state)  # the step consumes its state
        self._state, self._inputs = jax.device_put((copy, inputs), self._everywhere)

    def hold(self, rows: Rows) -> None:
        self._rows = jax.device_put(rows, self._everywhere)

    def train(self, indices: np.ndarray, draws: np.ndarray, rates: np.ndarray) -> None:
        steps = np.arange(self.steps_per_call) % len(rates)  # a short call keeps the compiled shape
        batches = self._gather(self._rows, indices[steps]), jax.device_put(draws[steps], self._by_image), rates[steps]
        self._state = self._train(self._state, self._inputs, batches, len(rates))

    def take_loss_sums(self) -> np.ndarray:
        sums = np.array(self._state.loss_sums)
        self._state = self._state._replace(loss_sums=jax.device_put(np.zeros_like(sums), self._everywhere))
        return sums

    def unload(self) -> None:
        del self._rows

    def state(self) -> State:
        return jax.tree.map(np.array, self._state)

    def example_gradients(
        self, function: Callable[..., Tensor], weights: Weights, inputs: TaskInputs, images: Tensor, labels: Tensor
    ) -> list[Tensor]:
        return jax.vmap(partial(self.exact.example_gradients, function, weights, inputs))(images, labels)
