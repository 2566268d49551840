"""Which images a benchmark teaches at each task, and which it tests on. A --base_model is task 1."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ... import GrowheadError
from ...configs.benchmark import Benchmark
from ...configs.settings import FIRST_HEAD, Settings
from .. import intake
from ..data import reading
from ..data.examples import Examples
from ..data.names import qualified
from ..evaluator import TestSet
from ..store.manifest import Manifest, PixelFormat
from ..store.stages import Stage
from .datasets import Dataset, split_classes


def _joined(first: Examples, second: Examples) -> Examples:
    assert first.digests is not None and second.digests is not None
    return Examples(
        sources=[*first.sources, *second.sources],
        labels=np.concatenate([first.labels, second.labels + len(first.class_names)]),
        class_names=[*first.class_names, *second.class_names],
        digests=np.concatenate([first.digests, second.digests]),
    )


class Curriculum:
    def __init__(self, dataset: Dataset, benchmark: Benchmark, settings: Settings) -> None:
        has_base = bool(settings.network.base_model)
        if has_base != bool(benchmark.base_test):
            raise GrowheadError("A benchmark takes --base_model together with --base_test, photos of its classes.")
        if benchmark.class_names and not has_base:
            raise GrowheadError("--class_names has no effect without --base_model.")
        if has_base and settings.method.rereads_old_images:
            raise GrowheadError("--method=joint needs the old training images, and a --base_model comes without.")
        self._settings = settings
        self._dataset = dataset
        self.base_tasks = 1 if has_base else 0
        self._tasks = split_classes(dataset, benchmark, settings.seed)
        numbered = enumerate(self._tasks, 1 + self.base_tasks)
        heads = {name: self.own_head(number) or FIRST_HEAD for number, task in numbered for name in task}
        self._names = {name: qualified(name, head) for name, head in heads.items()}
        self._test: Examples | None = None

    def __len__(self) -> int:
        return self.base_tasks + len(self._tasks)

    def own_head(self, number: int) -> str | None:
        """None if all classes compete in one head."""
        if not self._settings.task_heads:
            return None
        return f"task{number}" if number > 1 else FIRST_HEAD

    def task_sizes(self, stages: Sequence[Stage]) -> list[int]:
        of_base = [stage.manifest.base_classes for stage in stages[: self.base_tasks]]
        return of_base + [len(task) for task in self._tasks]

    def _of_tasks(self, examples: Examples, tasks: Sequence[Sequence[str]]) -> Examples:
        chosen = examples.relabel([name for task in tasks for name in task])
        return replace(chosen, class_names=[self._names[name] for name in chosen.class_names])

    def training_images(self, number: int, pixel_format: PixelFormat) -> Examples:
        seen = self._tasks[: number - self.base_tasks]
        listed = self._of_tasks(self._dataset.train, seen if self._settings.method.rereads_old_images else seen[-1:])
        return reading.read(listed, self._settings.network.image_size, pixel_format, settle_range=True)

    def _read_test(self, base: Manifest | None, pixel_format: PixelFormat) -> Examples:
        listed = self._of_tasks(self._dataset.test, self._tasks)
        test = reading.read(listed, self._settings.network.image_size, pixel_format)
        if not (base and self._dataset.base_test):
            return test
        if taken := sorted(set(test.class_names) & set(base.classes)):
            raise GrowheadError(f"The base model already has {taken[0]!r}. A benchmark's classes must all be new.")
        return _joined(intake.test_photos(self._dataset.base_test, base), test)

    def test_set(self, stages: Sequence[Stage], pixel_format: PixelFormat) -> TestSet:
        """For the task that follows `stages`. The images are read once for the whole run."""
        first = stages[0] if stages else None
        if self._test is None:
            self._test = self._read_test(first.manifest if first else None, pixel_format)
        sizes = self.task_sizes(stages)
        by_task = np.split(self._test.counts(), np.cumsum(sizes)[:-1])
        if empty := [number for number, counts in enumerate(by_task, 1) if not counts.any()]:
            raise GrowheadError(f"Task {empty[0]} has no readable test image.")
        seen = sizes[: len(stages) + 1]
        examples = self._test.relabel(self._test.class_names[: sum(seen)])
        return TestSet(replace(examples, pixel_format=pixel_format), seen, first, self._dataset.digest)
