"""The training step on TensorFlow: a `tf.function` under a mirrored strategy, on one machine or several."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from ...configs.settings import Settings
from ...models.graph import Substitute, Tensor
from .. import cluster
from ..networks.devices import hardware
from .engine import Engine
from .inputs import Rows, TaskInputs
from .network import Weights
from .step import State
from .tf_batch_norm import fuse_batch_norm

map_structure = tf.nest.map_structure


def _differentiate(function: Callable[..., Any], weights: list[Tensor]) -> tuple[list[Tensor], Any]:
    loss, extra = function(weights)
    # AddN starts from whichever input buffer is free, so only sums of two round the same way every time.
    pairwise = tf.AggregationMethod.EXPERIMENTAL_TREE
    gradients = tf.gradients(loss, weights, aggregation_method=pairwise, unconnected_gradients="zero")
    return [tf.convert_to_tensor(gradient) for gradient in gradients], extra


def _assign(variables: Any, values: Any) -> None:
    map_structure(lambda variable, value: variable.assign(value, read_value=False), variables, values)


class TensorFlowEngine(Engine):
    def __init__(self, classifier: keras.Model, settings: Settings, fast: bool = True) -> None:
        # This pass would merge `_differentiate`'s sums of two back into one AddN.
        tf.config.optimizer.set_experimental_options({"arithmetic_optimization": False})
        devices = tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")
        if cluster.place() == cluster.ALONE:
            self._strategy = tf.distribute.MirroredStrategy([device.name for device in devices])
        else:
            self._strategy = cluster.strategy()
        self.replicas = self._strategy.num_replicas_in_sync
        self.synchronized = self.replicas > 1
        self._local_replicas = self.replicas // cluster.place().workers
        self._xla = hardware().accelerated  # XLA's CPU convolutions are slower than TensorFlow's own
        super().__init__(classifier, settings, _differentiate, fast)
        self._variables: Any = None
        self._rows: Any = None
        # One pass over each weight for the penalties and the optimiser, on a CPU too.
        self._update = tf.function(self.step.update, jit_compile=fast, autograph=False)
        self._whole_step = self.compile(self._replica_step)
        self._train = tf.function(self._distributed_step, autograph=False)

    def fast_paths(self) -> list[Substitute]:
        return [*super().fast_paths(), fuse_batch_norm]

    def compile(self, function: Callable[..., Any]) -> Callable[..., Any]:
        return tf.function(function, jit_compile=self._xla, autograph=False)

    def _replica_step(self, rows: Rows, draws: Tensor, rate: Tensor) -> None:
        state, inputs = map_structure(tf.convert_to_tensor, self._variables)
        # BatchNorm's exchanges between replicas cannot enter a compiled function; XLA takes all between them.
        with tf.xla.experimental.jit_scope() if self._xla and self.replicas > 1 else nullcontext():
            gradients, fixed = self.step.gradients(state, inputs, rows, draws)
        if self.replicas > 1:
            gradients = tf.distribute.get_replica_context().all_reduce("MEAN", gradients)
        _assign(self._variables[0], self._update(state, inputs, gradients, fixed, rate))

    def _distributed_step(self, indices: Tensor, draws: Tensor, rate: Tensor) -> None:
        rows = map_structure(lambda held: tf.gather(held, indices), self._rows)

        def share(context: Any) -> Any:
            own = context.replica_id_in_sync_group % self._local_replicas
            return map_structure(lambda part: tf.split(part, self._local_replicas)[own], (rows, draws))

        batch = self._strategy.experimental_distribute_values_from_function(share)
        whole = self._xla and self.replicas == 1
        self._strategy.run(self._whole_step if whole else self._replica_step, (*batch, rate))

    def load(self, state: State, inputs: TaskInputs) -> None:
        if self._variables is None:
            with self._strategy.scope():
                self._variables = map_structure(lambda v: tf.Variable(v, trainable=False), (state, inputs))
        else:
            _assign(self._variables, (state, inputs))

    def hold(self, rows: Rows) -> None:
        if self._rows is None:
            self._rows = map_structure(lambda part: tf.Variable(part, shape=(None, *part.shape[1:])), rows)
        else:
            _assign(self._rows, rows)

    def train(self, indices: np.ndarray, draws: np.ndarray, rates: np.ndarray) -> None:
        for batch in zip(indices, draws, rates):
            self._train(*map(tf.constant, batch))

    def take_loss_sums(self) -> np.ndarray:
        variable = self._variables[0].loss_sums
        sums = variable.numpy()
        variable.assign(np.zeros_like(sums))
        return sums

    def unload(self) -> None:
        _assign(self._rows, map_structure(lambda held: held[:0], self._rows))

    def state(self) -> State:
        return map_structure(lambda variable: variable.numpy(), self._variables[0])

    def example_gradients(
        self, function: Callable[..., Tensor], weights: Weights, inputs: TaskInputs, images: Tensor, labels: Tensor
    ) -> list[Tensor]:
        gradients = self.exact.example_gradients(function, weights, inputs, images[0], labels[0])
        return [gradient[None] for gradient in gradients]
