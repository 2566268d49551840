"""What a method's terms keep between tasks: read from a stage, changed when a task ends, and written to the next."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import keras
import numpy as np

from ... import GrowheadError
from ...configs.registry import Term
from ...models.graph import Tensor
from ..data.examples import Examples
from ..store import layout
from ..store.files import write_arrays
from ..store.stages import Stage
from ..terms import Batch
from .classification import classification_loss
from .engine import Engine
from .feed import label_array
from .inputs import TaskInputs
from .network import Weights, map_head, pad_head

CHUNK = 64
_ONE_ARRAY = "array"  # the key of state that is not per weight
_RESERVED_FILES = {layout.HEAD, layout.STATISTICS, layout.UPDATES, layout.DIGESTS, layout.CORESET, layout.GENERATOR}


def _names(term: Term) -> list[str]:
    return [*term.state, *term.arrays]


def _stored(parent: Stage, term_name: str, name: str, capacity: int) -> Any:
    if not parent.has(layout.term_state(name)):
        raise GrowheadError(
            f"{term_name} needs its {name} for the old classes, and this model learned them without it."
        )
    arrays = parent.arrays(layout.term_state(name))
    return arrays[_ONE_ARRAY] if _ONE_ARRAY in arrays else pad_head(list(arrays.values()), capacity)


def read_state(terms: dict[str, Term], parent: Stage | None, start: Weights) -> tuple[dict[str, Any], dict[str, Any]]:
    """The state that stays the same during a task, and that which changes at every step."""
    constant: dict[str, Any] = {}
    running: dict[str, Any] = {}
    for term_name, term in terms.items():
        for name in _names(term):
            if name in constant or name in running or layout.term_state(name) in _RESERVED_FILES:
                raise GrowheadError(f"The term {term_name} keeps state called {name!r}, and that name is taken.")
            if parent:
                value = _stored(parent, term_name, name, start.capacity)
            elif name in term.arrays:
                value = np.asarray(term.arrays[name], np.float32)
            else:
                value = [np.zeros_like(weight) for weight in start.trainable]
            (running if term.after_step else constant)[name] = value
    return constant, running


@dataclass(frozen=True)
class Finished:
    """A `FinishedTask`."""

    state: dict[str, Any]
    trained: Weights
    inputs: TaskInputs
    engine: Engine
    examples: Examples
    sample: Examples  # that gradients are averaged over

    classification_loss = staticmethod(classification_loss)

    @property
    def weights(self) -> list[np.ndarray]:
        return self.trained.trainable

    @property
    def weights_before(self) -> list[np.ndarray]:
        return self.inputs.teacher.trainable

    def _labelled(self, examples: Examples) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for chunk in examples.chunks(CHUNK):
            yield chunk.pixels(self.engine.image_size), label_array(chunk, self.trained.capacity)

    def mean_gradients(
        self, function: Callable[[Batch], Tensor], transform: Callable[[Tensor], Tensor]
    ) -> list[np.ndarray]:
        def sums(share: Examples) -> list[np.ndarray]:
            return self.engine.gradient_sums(function, transform, self.trained, self.inputs, self._labelled(share))

        return [total / len(self.sample) for total in self.sample.summed_over_shares(sums)]

    def batches(self) -> Iterator[Batch]:
        for images, labels in self._labelled(self.examples):
            logits, features = self.engine.infer_pixels(self.trained, images, lambda out: [out.logits, out.distilled])
            outputs = {"images": images, "labels": labels, "logits": logits, "features": features}
            yield self.engine.step.objective.batch(self.weights, self.inputs, self.state, **outputs)


def _write(folder: Path, name: str, value: Any, columns: slice | np.ndarray) -> None:
    if isinstance(value, list | tuple):
        trimmed = map_head(lambda array: array[..., columns], [np.asarray(array, np.float32) for array in value])
        write_arrays(folder / layout.term_state(name), {str(index): array for index, array in enumerate(trimmed)})
    else:
        write_arrays(folder / layout.term_state(name), {_ONE_ARRAY: np.asarray(value, np.float32)})


def write_state(terms: dict[str, Term], finished: Finished, classes: int, folder: Path) -> None:
    for term_name, term in terms.items():
        own = {name: finished.state[name] for name in _names(term)}
        changed = own | (term.after_task(finished) if term.after_task else {})
        if keras.tree.map_structure(np.shape, changed) != keras.tree.map_structure(np.shape, own):
            raise GrowheadError(
                f"after_task of {term_name} must return some of {list(own)}, in the shapes that they had."
            )
        for name, value in changed.items():
            _write(folder, name, value, slice(classes))


def write_kept_state(stage: Stage, kept: np.ndarray, folder: Path) -> None:
    """For only these classes. It goes by the files, so that it needs no plug-in."""
    for path in stage.path.glob("*.npz"):
        if path.name not in _RESERVED_FILES:
            arrays = stage.arrays(path.name)
            _write(folder, path.stem, arrays.get(_ONE_ARRAY, list(arrays.values())), kept)
