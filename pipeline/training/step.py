"""One training step as pure functions. A backend supplies differentiation, compiling and devices."""

from collections.abc import Callable
from typing import Any, NamedTuple

import keras
import numpy as np
from keras import ops

from ...models.graph import Tensor
from ..terms import Batch, TrainingStep
from .augmentation import augment
from .inputs import Rows, TaskInputs
from .network import Weights
from .objective import Objective
from .optimizer import adam, clipped, sgd

# (function, weights) -> (gradients, extra), where function(weights) -> (loss, extra)
Differentiate = Callable[[Callable[[list[Tensor]], tuple[Tensor, Any]], list[Tensor]], tuple[list[Tensor], Any]]

FIRST_LOSS_SCALE, STEPS_TO_DOUBLE_SCALE = 1024.0, 2000


class State(NamedTuple):
    weights: Weights
    means: list[Tensor]
    squares: list[Tensor]
    term_state: dict[str, Any]  # that which changes at every step
    steps: Tensor
    loss_scale: Tensor  # used in float16, whose small gradients would round to 0
    loss_sums: Tensor  # one per term


class Gradients(NamedTuple):
    """Each part is averaged over the replicas."""

    trainable: list[Tensor]
    terms: Tensor


class Step:
    def __init__(self, objective: Objective, differentiate: Differentiate, precision: str) -> None:
        self.objective, self._differentiate = objective, differentiate
        self._training = objective.settings.training
        self._scaled = precision == "float16"

    def first_state(self, weights: Weights, term_state: dict[str, Any]) -> State:
        zeros = [np.zeros_like(weight) for weight in weights.trainable]
        scale = np.float32(FIRST_LOSS_SCALE if self._scaled else 1)
        loss_sums = np.zeros(len(self.objective.names), np.float32)
        return State(weights, zeros, zeros, term_state, np.float32(0), scale, loss_sums)

    def gradients(self, state: State, inputs: TaskInputs, rows: Rows, draws: Tensor) -> tuple[Gradients, list[Tensor]]:
        """The image terms' gradients on one replica's share of a batch, and the new fixed weights."""
        if self._training.augment != "none":
            rows = rows._replace(images=augment(rows.images, draws))
        teacher = self.objective.teacher_outputs(inputs, rows)

        def loss(trainable: list[Tensor]) -> tuple[Tensor, Any]:
            weights = Weights(trainable, state.weights.fixed)
            terms, fixed = self.objective.on_images(weights, inputs, state.term_state, rows, teacher)
            return sum(terms) * state.loss_scale, (ops.stack(terms), fixed)

        gradients, (terms, fixed) = self._differentiate(loss, state.weights.trainable)
        return Gradients(gradients, terms), fixed

    def _with_penalties(self, state: State, inputs: TaskInputs, on_images: Gradients) -> Gradients:
        def penalty(trainable: list[Tensor]) -> tuple[Tensor, Any]:
            values = self.objective.on_weights(trainable, inputs, state.term_state)
            return sum(values), ops.stack(values)

        if not self.objective.penalties:
            return on_images
        gradients, values = self._differentiate(penalty, state.weights.trainable)
        summed = [first + second for first, second in zip(on_images.trainable, gradients)]
        return Gradients(summed, ops.concatenate([on_images.terms, values]))

    def _term_state_after(self, state: State, inputs: TaskInputs, gradients: list[Tensor], moved: list[Tensor]) -> dict:
        step = TrainingStep({**inputs.term_state, **state.term_state}, gradients, state.weights.trainable, moved)
        changed = dict(state.term_state)
        for term in self.objective.terms.values():
            if term.after_step:
                changed |= term.after_step(step)
        return changed

    def update(
        self, state: State, inputs: TaskInputs, on_images: Gradients, fixed: list[Tensor], rate: Tensor
    ) -> State:
        """Adds the penalties, once however many replicas there are, and applies the optimiser."""
        if self._scaled:
            on_images = on_images._replace(trainable=[gradient / state.loss_scale for gradient in on_images.trainable])
        gradients, terms = self._with_penalties(state, inputs, on_images)
        if self._training.clip_norm:
            gradients = clipped(gradients, self._training.clip_norm)
        steps = state.steps + 1
        rule = sgd if self._training.optimizer == "sgd" else adam
        rates = [rate * factor for factor in inputs.rates] or [rate] * len(gradients)
        columns = zip(state.weights.trainable, state.means, state.squares, gradients, rates)
        updates = [
            rule(weight, mean, square, gradient, steps, own_rate, self._training.weight_decay)
            for weight, mean, square, gradient, own_rate in columns
        ]
        moved, means, squares = (list(column) for column in zip(*updates))
        term_state = self._term_state_after(state, inputs, on_images.trainable, moved)
        after = State(
            Weights(moved, fixed), means, squares, term_state, steps, state.loss_scale, state.loss_sums + terms
        )
        return _unless_overflowed(state, after, gradients) if self._scaled else after

    def example_gradients(
        self, function: Callable[[Batch], Tensor], weights: Weights, inputs: TaskInputs, image: Tensor, label: Tensor
    ) -> list[Tensor]:
        """The function's gradient on one image, in inference mode."""

        def value(trainable: list[Tensor]) -> tuple[Tensor, Any]:
            outputs, _ = self.objective.network(Weights(trainable, weights.fixed), image[None], training=False)
            images = {
                "images": image[None],
                "labels": label[None],
                "logits": outputs.logits,
                "features": outputs.distilled,
            }
            return function(self.objective.batch(trainable, inputs, {}, **images)), ()

        return self._differentiate(value, weights.trainable)[0]


def _unless_overflowed(before: State, after: State, gradients: list[Tensor]) -> State:
    """Dynamic loss scaling. Keras's own is tied to its optimisers, which are not PyTorch's."""
    finite = ops.isfinite(sum(ops.sum(gradient) for gradient in gradients))
    growth = ops.where(ops.mod(after.steps, STEPS_TO_DOUBLE_SCALE) < 1, 2.0, 1.0)
    taken = after._replace(loss_scale=before.loss_scale * growth)
    skipped = before._replace(loss_scale=before.loss_scale / 2, loss_sums=after.loss_sums)
    return keras.tree.map_structure(lambda first, second: ops.where(finite, first, second), taken, skipped)
