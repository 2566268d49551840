"""The training step on TensorFlow: a `tf.function` under MirroredStrategy."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from ...configs.settings import Settings
from ...models.graph import Substitute, Tensor
from .devices import hardware
from .engine import Engine
from .network import Weights
from .objective import Lesson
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
        self._strategy = tf.distribute.MirroredStrategy([device.name for device in devices])
        self.replicas = self._strategy.num_replicas_in_sync
        self._xla = hardware().accelerated  # XLA's CPU convolutions are slower than TensorFlow's own
        super().__init__(classifier, settings, _differentiate, fast)
        self._variables: Any = None
        self._images = tf.Variable(np.zeros(0, np.uint8), shape=tf.TensorShape(None))
        self._labels = tf.Variable(np.zeros(0, np.int32), shape=[None])
        self._image_shape = classifier.inputs[0].shape[1:]
        # One pass over each weight for the penalties and Adam, on a CPU too.
        self._update = tf.function(self.step.update, jit_compile=fast, autograph=False)
        self._whole_step = self.compile(self._replica_step)
        self._train = tf.function(self._distributed_step, autograph=False)

    def fast_paths(self) -> list[Substitute]:
        return [*super().fast_paths(), fuse_batch_norm]

    def compile(self, function: Callable[..., Any]) -> Callable[..., Any]:
        return tf.function(function, jit_compile=self._xla, autograph=False)

    def _replica_step(self, images: Tensor, labels: Tensor, draws: Tensor, rate: Tensor) -> None:
        state, lesson = map_structure(tf.convert_to_tensor, self._variables)
        # BatchNorm's exchanges between replicas cannot enter a compiled function; XLA takes all between them.
        with tf.xla.experimental.jit_scope() if self._xla and self.replicas > 1 else nullcontext():
            found, fixed = self.step.gradients(state, lesson, images, labels, draws)
        if self.replicas > 1:
            found = tf.distribute.get_replica_context().all_reduce("MEAN", found)
        _assign(self._variables[0], self._update(state, lesson, found, fixed, rate))

    def _distributed_step(self, indices: Tensor, draws: Tensor, rate: Tensor) -> None:
        images = tf.ensure_shape(tf.gather(self._images, indices), (indices.shape[0], *self._image_shape))
        shares = [tf.split(part, self.replicas) for part in (images, tf.gather(self._labels, indices), draws)]
        batch = self._strategy.experimental_distribute_values_from_function(
            lambda context: [part[context.replica_id_in_sync_group] for part in shares]
        )
        whole = self._xla and self.replicas == 1
        self._strategy.run(self._whole_step if whole else self._replica_step, (*batch, rate))

    def load(self, state: State, lesson: Lesson, images: np.ndarray, labels: np.ndarray) -> None:
        if self._variables is None:
            with self._strategy.scope():
                self._variables = map_structure(lambda v: tf.Variable(v, trainable=False), (state, lesson))
        else:
            _assign(self._variables, (state, lesson))
        _assign((self._images, self._labels), (images, labels))

    def train(self, indices: np.ndarray, draws: np.ndarray, rates: np.ndarray) -> None:
        for batch in zip(indices, draws, rates):
            self._train(*map(tf.constant, batch))

    def take_loss_sums(self) -> np.ndarray:
        variable = self._variables[0].loss_sums
        sums = variable.numpy()
        variable.assign(np.zeros_like(sums))
        return sums

    def unload(self) -> None:
        self._images.assign(np.zeros(0, np.uint8))

    def state(self) -> State:
        return map_structure(lambda variable: variable.numpy(), self._variables[0])

    def example_gradients(self, weights: Weights, lesson: Lesson, images: Tensor, labels: Tensor) -> list[Tensor]:
        return [gradient[None] for gradient in self.exact.example_gradients(weights, lesson, images[0], labels[0])]
