"""One pass over a task's images."""

from collections.abc import Callable

import numpy as np

from ... import GrowheadError
from .engine import Engine
from .feed import Feed

# Reading the loss makes a GPU wait, so it is done no more often than this.
STEPS_PER_CHECK = 64


def train_epoch(
    engine: Engine, feed: Feed, task: int, epoch: int, advance: Callable[[int], object]
) -> dict[str, float]:
    """Returns each term's mean and the last learning rate, under their TensorBoard tags."""
    names = engine.step.objective.names
    sums = np.zeros(len(names))
    done = 0
    for steps in feed.calls(epoch):
        engine.train(*steps)
        advance(len(steps.rates))
        done += len(steps.rates)
        if done % STEPS_PER_CHECK == 0 or done == feed.steps_per_epoch:
            sums += engine.take_loss_sums()
            if broken := [name for name, value in zip(names, sums) if not np.isfinite(value)]:
                raise GrowheadError(
                    f"The loss ({', '.join(broken)}) became NaN or infinite in task {task}, "
                    f"epoch {epoch + 1}. Finished stages are kept. Try a lower --learning_rate or term weight."
                )
    terms = {f"loss/{name}": float(value) for name, value in zip([*names, "total"], [*sums, sums.sum()])}
    return {tag: value / done for tag, value in terms.items()} | {"train/learning_rate": float(steps.rates[-1])}
