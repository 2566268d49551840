"""A task's epochs, with checkpoints to resume from."""

import time
from typing import NamedTuple

import keras
import numpy as np

from ... import GrowheadError
from .. import cluster
from ..console import notice, progress
from ..networks.devices import hardware
from ..store import layout
from ..store.checkpoints import Checkpoint, load_checkpoint, save_checkpoint
from ..task import OutOfTime, Plan, Task
from .engine import Engine
from .epochs import train_epoch
from .feed import Feed
from .inputs import TaskInputs
from .step import State

# An epoch on a GPU can be shorter than writing its checkpoint.
GPU_SECONDS_PER_CHECKPOINT = 10


class Fitted(NamedTuple):
    state: State
    seconds: float  # of all epochs, a killed attempt's included


def _saved_part(state: State) -> State:
    """Without the loss sums, so that a first task resumes under any method."""
    return state._replace(loss_sums=())


def fit(task: Task, plan: Plan, feed: Feed, engine: Engine, inputs: TaskInputs, state: State, key: str) -> Fitted:
    """`key` stands for all that decides the result."""
    path, epochs, steps = layout.checkpoint_for(task.destination), task.settings.training.epochs, feed.steps_per_epoch
    finished, seconds = 0, 0.0
    if checkpoint := load_checkpoint(path, key):
        resumed = keras.tree.pack_sequence_as(_saved_part(state), checkpoint.arrays)
        state = resumed._replace(loss_sums=state.loss_sums)
        finished, seconds = checkpoint.epochs, checkpoint.seconds
        notice(f"Resuming task {task.number} after epoch {finished}.")
    engine.load(state, inputs)
    pause = GPU_SECONDS_PER_CHECKPOINT if hardware().accelerated else 0
    saved_at = time.monotonic()
    with progress(f"Task {task.number}", steps * epochs, " steps", steps * finished, delay=0) as bar:
        for epoch in range(finished, epochs):
            began = time.monotonic()
            scalars = train_epoch(engine, feed, task.number, epoch, bar.update)
            now = time.monotonic()
            seconds += now - began
            bar.set_postfix(epoch=epoch + 1, loss=scalars["loss/total"], refresh=False)
            if plan.log:
                speed = {"train/images_per_second": steps * feed.batch_size / (now - began)}
                plan.log.scalars(scalars | speed, (task.number - 1) * epochs + epoch + 1)
            late = cluster.anyone(now > plan.deadline)
            if cluster.anyone(now - saved_at >= pause) or late:
                arrays = keras.tree.flatten(_saved_part(engine.state()))
                save_checkpoint(path, key, Checkpoint(epoch + 1, seconds, arrays))
                saved_at = now
            if late and epoch + 1 < epochs:
                raise OutOfTime
    engine.unload()
    state = engine.state()
    if not all(np.isfinite(array).all() for array in keras.tree.flatten(state.weights)):
        raise GrowheadError(f"The weights became NaN in task {task.number}. Try a lower --learning_rate.")
    return Fitted(state, seconds)
