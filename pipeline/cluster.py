"""The workers that TF_CONFIG names. They all run the same code, and meet wherever something is summed or written.

Outside `joined`, and without TF_CONFIG, a process is the chief of a cluster of one and never imports TensorFlow.
"""

import hashlib
import itertools
import json
import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache, wraps
from typing import Any, NamedTuple, ParamSpec

import numpy as np

from .. import GrowheadError
from .startup import silenced, start_keras

Arguments = ParamSpec("Arguments")
GROUP_KEY = 1 << 20  # clear of the keys that the strategy hands out


class Place(NamedTuple):
    rank: int
    workers: int


ALONE = Place(0, 1)
_place: ContextVar[Place] = ContextVar("place", default=ALONE)
_instance_keys = itertools.count(GROUP_KEY)
place = _place.get


def _configured_place() -> Place:
    try:
        config = json.loads(os.environ.get("TF_CONFIG") or "{}")
        jobs = config.get("cluster", {})
        if others := sorted(set(jobs) - {"chief", "worker", "evaluator"}):
            raise GrowheadError(
                f"TF_CONFIG: expected the jobs chief and worker, received {others[0]!r}. Call a master the chief."
            )
        members = [(job, index) for job in ("chief", "worker") for index in range(len(jobs.get(job, ())))]
        if len(members) < 2:
            return ALONE
        return Place(members.index((config["task"]["type"], int(config["task"]["index"]))), len(members))
    except GrowheadError:
        raise
    except (ValueError, KeyError, TypeError, AttributeError):
        raise GrowheadError(
            'TF_CONFIG: expected JSON such as {"cluster": {"worker": ["a:2222", "b:2222"]}, '
            '"task": {"type": "worker", "index": 0}}, with the task among the workers.'
        ) from None


@cache
def strategy() -> Any:
    """Waits for the other workers. It has to be the first thing that TensorFlow does in the process."""
    if start_keras("Work on several machines") != "tensorflow":
        raise GrowheadError("TF_CONFIG names several workers, which needs KERAS_BACKEND=tensorflow.")
    import tensorflow as tf

    try:
        with silenced():
            return tf.distribute.MultiWorkerMirroredStrategy()
    except RuntimeError as error:
        raise GrowheadError(f"With TF_CONFIG, call growhead before any TensorFlow operation: {error}") from error


@contextmanager
def joined() -> Iterator[None]:
    if _configured_place() == ALONE:
        yield
        return
    strategy()
    from tensorflow import errors

    token = _place.set(_configured_place())
    try:
        yield
    except (errors.UnavailableError, errors.AbortedError, errors.CancelledError) as error:
        raise ConnectionError("Another worker has stopped. Start them all again to resume.") from error
    finally:
        _place.reset(token)


def total(array: np.ndarray) -> np.ndarray:
    """The sum of every worker's array."""
    if place() == ALONE or not array.size:
        return array
    import tensorflow as tf

    with tf.device("CPU:0"):
        return tf.raw_ops.CollectiveReduceV2(
            input=array,
            group_size=place().workers,
            group_key=GROUP_KEY,
            instance_key=next(_instance_keys),
            ordering_token=[],
            merge_op="Add",
            final_op="Id",
        ).numpy()


def anyone(condition: bool) -> bool:
    """Lets workers branch together on something, such as the time, that each sees differently."""
    return bool(total(np.array([condition], np.int64))[0])


def require_same(value: object, complaint: str) -> None:
    mine = np.frombuffer(hashlib.sha256(ascii(value).encode()).digest(), np.uint16).astype(np.int64)
    if anyone(not np.array_equal(total(mine), mine * place().workers)):
        raise GrowheadError(complaint)


def share(count: int) -> np.ndarray:
    """This worker's indices among `count`."""
    return np.arange(place().rank, count, place().workers)


def by_shares(function: Callable[[np.ndarray], np.ndarray], count: int) -> np.ndarray:
    """`function` gives a row for each index. Each worker computes its share, and receives all the rows."""
    own = share(count)
    if place() == ALONE:
        return function(own)
    found = function(own if len(own) else np.zeros(1, int))  # an empty share must still learn the rows' shape
    rows = np.zeros((count, *found.shape[1:]), found.dtype)
    rows[own] = found[: len(own)]
    return total(rows)


def chief_only(function: Callable[Arguments, object]) -> Callable[Arguments, None]:
    """For whatever writes. No worker is still reading when it starts, and none goes on before it ends."""

    @wraps(function)
    def guarded(*args: Arguments.args, **kwargs: Arguments.kwargs) -> None:
        anyone(False)
        chief = place().rank == 0
        token = _place.set(ALONE)
        failed = True
        try:
            if chief:
                function(*args, **kwargs)
            failed = False
        finally:
            _place.reset(token)
            failed = anyone(failed)
        if failed:
            raise GrowheadError("The chief stopped with an error. Its output gives the cause.")

    return guarded


@contextmanager
def held_by_chief(context: AbstractContextManager[Any]) -> Iterator[None]:
    """`chief_only` for entering and leaving a context. After an error, it is left without waiting for anyone."""
    with ExitStack() as stack:
        chief_only(lambda: stack.enter_context(context))()
        yield
        chief_only(stack.close)()
