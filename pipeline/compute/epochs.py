"""The loop over a task's epochs. All its randomness follows from (seed, task, epoch), so it can resume."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ... import GrowheadError
from ...configs.settings import Settings
from . import augmentation
from .engine import Engine
from .optimizer import learning_rate

# Reading the loss makes a GPU wait, so it is done no more often than this.
STEPS_PER_CHECK = 64


@dataclass(frozen=True)
class Schedule:
    settings: Settings
    task_number: int
    images: int
    replicas: int

    @property
    def batch_size(self) -> int:
        size = min(self.settings.batch_size, self.images) // self.replicas * self.replicas
        if size < 2:
            raise GrowheadError(f"A batch needs at least {max(2, self.replicas)} images to train on.")
        return size

    @property
    def steps_per_epoch(self) -> int:
        return self.images // self.batch_size  # an incomplete batch is dropped

    def plan(self, epoch: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each step's image indices, augmentation draws and learning rate."""
        settings, steps = self.settings, self.steps_per_epoch
        random = np.random.default_rng([settings.seed, self.task_number, epoch])
        indices = random.permutation(self.images)[: steps * self.batch_size].astype(np.int32)
        draws = augmentation.draw(random, len(indices), settings.image_size, settings.augment == "paper")
        total = steps * settings.epochs
        rates = [learning_rate(settings.learning_rate, epoch * steps + step, total) for step in range(steps)]
        return (indices.reshape(steps, -1), draws.reshape(steps, self.batch_size, -1), np.array(rates, np.float32))


def train_epoch(engine: Engine, schedule: Schedule, epoch: int, advance: Callable[[int], object]) -> dict[str, float]:
    """Returns each term's mean and the last learning rate, under their TensorBoard tags."""
    indices, draws, rates = schedule.plan(epoch)
    names = engine.step.objective.names
    sums = np.zeros(len(names))
    for start in range(0, len(rates), engine.steps_per_call):
        end = min(start + engine.steps_per_call, len(rates))
        engine.train(indices[start:end], draws[start:end], rates[start:end])
        advance(end - start)
        if end % STEPS_PER_CHECK == 0 or end == len(rates):
            sums += engine.take_loss_sums()
            if broken := [name for name, value in zip(names, sums) if not np.isfinite(value)]:
                raise GrowheadError(
                    f"The loss ({', '.join(broken)}) became NaN or infinite in task {schedule.task_number}, "
                    f"epoch {epoch + 1}. Finished stages are kept. Try a lower --learning_rate or term weight."
                )
    terms = {f"loss/{name}": float(value) for name, value in zip([*names, "total"], [*sums, sums.sum()])}
    return {tag: value / len(rates) for tag, value in terms.items()} | {"train/learning_rate": float(rates[-1])}
