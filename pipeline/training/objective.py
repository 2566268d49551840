"""What training minimises: a classification loss plus the method's weighted terms."""

from typing import Any

from keras import ops

from ...configs import registry
from ...configs.compatibility import takes_effect
from ...configs.settings import Settings
from ...models.graph import Tensor
from ..terms import Batch
from .classification import classification_loss
from .inputs import Rows, TaskInputs
from .network import Network, Weights, for_head


class Objective:
    def __init__(self, network: Network, settings: Settings) -> None:
        self.network, self.settings = network, settings
        self.terms = {name: registry.find_term(name) for name in settings.method.terms}
        self._on_images = [name for name, term in self.terms.items() if not term.penalty]
        self.penalties = [name for name, term in self.terms.items() if term.penalty]
        self.names = ["classification", *self._on_images, *self.penalties]
        # LwF asks its teacher once, before training. Other terms need its features of each augmented batch.
        self.records_responses = takes_effect("response_loss", settings) and self._on_images == ["predkd"]

    def batch(
        self, trainable: list[Tensor], inputs: TaskInputs, running_state: dict[str, Any], **images: Tensor
    ) -> Batch:
        return Batch(
            settings=self.settings,
            old=inputs.old,
            present=inputs.present,
            absent=inputs.old * (1 - inputs.present),
            heads=inputs.heads,
            weights=trainable,
            teacher_weights=inputs.teacher.trainable,
            anchored=for_head(len(trainable), body=1.0, kernel=inputs.old, bias=inputs.old),
            state={**inputs.term_state, **running_state},
            **images,
        )

    def _weighted(self, name: str, batch: Batch, inputs: TaskInputs) -> Tensor:
        term = self.terms[name]
        return inputs.has_teacher * self.settings.term_weights.get(name, term.weight) * term.loss(batch)

    def teacher_outputs(self, inputs: TaskInputs, rows: Rows) -> tuple[Tensor, Tensor]:
        """Its logits and features. They are 0 where no term needs them."""

        def silent() -> tuple[Tensor, Tensor]:
            images = rows.images.shape[0]
            return ops.zeros((images, *inputs.old.shape)), ops.zeros((images, *self.network.distilled_shape))

        def asked() -> tuple[Tensor, Tensor]:
            outputs, _ = self.network(inputs.teacher, rows.images, training=False)
            return outputs.logits, outputs.distilled

        if self.records_responses:
            return rows.responses, silent()[1]
        return ops.cond(inputs.has_teacher > 0, asked, silent) if self._on_images else silent()

    def on_images(
        self,
        weights: Weights,
        inputs: TaskInputs,
        running_state: dict[str, Any],
        rows: Rows,
        teacher: tuple[Tensor, Tensor],
    ) -> tuple[list[Tensor], list[Tensor]]:
        """The weighted terms that are means over images, and the updated fixed weights."""
        outputs, fixed = self.network(weights, rows.images, training=not self.settings.training.freeze_batch_norm)
        batch = self.batch(
            weights.trainable,
            inputs,
            running_state,
            images=rows.images,
            labels=rows.labels,
            logits=outputs.logits,
            features=outputs.distilled,
            teacher_logits=teacher[0],
            teacher_features=teacher[1],
        )
        return [classification_loss(batch), *(self._weighted(name, batch, inputs) for name in self._on_images)], fixed

    def on_weights(self, trainable: list[Tensor], inputs: TaskInputs, running_state: dict[str, Any]) -> list[Tensor]:
        batch = self.batch(trainable, inputs, running_state)
        return [self._weighted(name, batch, inputs) for name in self.penalties]
