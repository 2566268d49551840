"""A task's batches. Their randomness follows from (seed, task, epoch), so training can resume, on any devices."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from ... import GrowheadError
from .. import cluster
from ..console import notice
from ..data.examples import Examples
from ..data.reading import KEPT_BYTES
from ..data.sources import ahead
from ..networks.devices import hardware
from ..task import Task
from . import augmentation
from .engine import Engine
from .inputs import Rows
from .optimizer import learning_rates

# (random, count) -> images and labels that stand for the earlier tasks
Replay = Callable[[np.random.Generator, int], tuple[np.ndarray, np.ndarray]]

GPU_RESIDENT_BYTES = 1 << 30  # a task this small stays on the device
WINDOW_BYTES = 8 << 20  # a larger one passes through it in pieces


class Steps(NamedTuple):
    """The arguments of `Engine.train`, with a row for each step."""

    indices: np.ndarray
    draws: np.ndarray
    rates: np.ndarray

    def runs(self, length: int) -> Iterator["Steps"]:
        return (Steps(*(part[start : start + length] for part in self)) for start in range(0, len(self.rates), length))


def label_array(examples: Examples, capacity: int) -> np.ndarray:
    if examples.targets is None:
        return examples.labels.astype(np.int32)
    return np.pad(examples.targets, [(0, 0), (0, capacity - examples.targets.shape[1])]).astype(np.uint8)


class Feed:
    def __init__(self, engine: Engine, task: Task, responses: np.ndarray, capacity: int, replay: Replay | None) -> None:
        self._engine, self._task, self._examples = engine, task, task.examples
        self._responses, self._capacity, self._replay = responses, capacity, replay
        self.batch_size = min(task.settings.training.batch_size, len(task.examples))
        if self.batch_size < 2:
            raise GrowheadError("A batch needs at least 2 images to train on.")
        self.steps_per_epoch = len(task.examples) // self.batch_size  # an incomplete batch is dropped
        self._rows = self.batch_size * (2 if replay else 1)
        # Copies of a batch that the devices do not divide leave its means, and so the update, as they are.
        copies = engine.replicas // math.gcd(self._rows, engine.replicas)
        if copies > 1 and self.steps_per_epoch > 1:
            notice(f"Devices repeat each other's work. For speed, make --batch_size a multiple of {engine.replicas}.")
        rank, workers = cluster.place()
        self._own = np.tile(np.arange(self._rows), copies).reshape(workers, -1)[rank]
        self._image_bytes = 3 * engine.image_size**2
        room = GPU_RESIDENT_BYTES if hardware().accelerated else KEPT_BYTES
        self._resident = not replay and workers == 1 and len(task.examples) * self._image_bytes <= room
        if self._resident:
            engine.hold(self._read(np.arange(len(task.examples))))

    def _plan(self, epoch: int) -> Steps:
        training, steps = self._task.settings.training, self.steps_per_epoch
        random = np.random.default_rng([self._task.settings.seed, self._task.number, epoch])
        indices = random.permutation(len(self._examples))[: steps * self.batch_size].astype(np.int32)
        draws = augmentation.draw(random, steps * self._rows, self._engine.image_size, training.augment == "paper")
        own_draws = draws.reshape(steps, self._rows, -1)[:, self._own]
        numbers = epoch * steps + np.arange(steps)
        rates = learning_rates(training.learning_rate, numbers, steps * training.epochs, training.schedule)
        return Steps(indices.reshape(steps, -1), own_draws, rates)

    def _read(self, indices: np.ndarray) -> Rows:
        chosen = self._examples.select(indices)
        images = chosen.pixels(self._engine.image_size)
        return Rows(images, label_array(chosen, self._capacity), self._responses[indices])

    def _with_replay(self, indices: np.ndarray, epoch: int) -> Rows:
        """This worker's share of one batch, which is the real images followed by as many replayed ones."""
        assert self._replay
        random = np.random.default_rng([self._task.settings.seed, self._task.number, epoch, int(indices[0])])
        real = self._read(indices)
        images, labels = self._replay(random, self.batch_size)
        replayed = Rows(images, labels.astype(np.int32), real.responses)
        return Rows(*(np.concatenate(parts)[self._own] for parts in zip(real, replayed)))

    def _window(self, steps: Steps, epoch: int) -> tuple[Rows, Steps]:
        if self._replay:
            batches = [self._with_replay(indices, epoch) for indices in steps.indices]
            rows = Rows(*(np.concatenate(parts) for parts in zip(*batches)))
        else:
            rows = self._read(steps.indices[:, self._own].ravel())
        return rows, steps._replace(indices=np.arange(len(rows.labels), dtype=np.int32).reshape(len(steps.rates), -1))

    def calls(self, epoch: int) -> Iterator[Steps]:
        """An epoch's calls of `Engine.train`, each once its images are on the device."""
        plan, per_call = self._plan(epoch), self._engine.steps_per_call
        if self._resident:
            yield from plan._replace(indices=plan.indices[:, self._own]).runs(per_call)
            return
        length = per_call * max(WINDOW_BYTES // (per_call * len(self._own) * self._image_bytes), 1)
        for [(rows, steps)] in ahead(lambda steps: self._window(steps, epoch), plan.runs(length), 1):
            self._engine.hold(rows)
            yield from steps.runs(per_call)
