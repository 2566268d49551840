"""What a learner is given: one task's images, checked and labelled among all the model's classes."""

import hashlib
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from ..configs.settings import Settings
from .data.examples import Examples
from .store.manifest import Manifest, TaskHead
from .store.stages import Stage


class EpochLog(Protocol):
    def scalars(self, scalars: dict[str, float], step: int) -> None: ...


class OutOfTime(Exception):
    """The time budget is spent. All finished epochs are saved."""


@dataclass(frozen=True)
class Plan:
    """How a command wants its stages made. The defaults are those of `learn`."""

    for_users: bool = True  # hold photos out of training, keep updates apart, and write ONNX copies
    reuse: bool = False  # take weights that a neighbouring run has trained
    saved_model: bool = False
    classes: int = 0  # that the compiled step has room for
    task_heads: int = 0  # likewise
    deadline: float = math.inf  # on time.monotonic()
    log: EpochLog | None = None


@dataclass(frozen=True)
class Task:
    settings: Settings
    examples: Examples  # once checked, they are labelled among all the model's classes, old ones first
    parent: Stage | None
    destination: Path
    head_name: str | None = None  # if the task has a head of its own
    note: str = ""

    @property
    def number(self) -> int:
        return int(self.destination.name)

    @property
    def classes(self) -> list[str]:
        return list(self.examples.class_names)

    @property
    def before(self) -> Manifest:
        return self.parent.manifest if self.parent else Manifest(self.settings)

    @property
    def heads(self) -> list[TaskHead]:
        """This task's is the last. There are none if all classes compete in one."""
        if self.head_name is None:
            return []
        earlier = [head for head, _ in self.before.heads] if self.parent else []
        added = set(self.classes) - set(self.before.classes)
        return [*earlier, TaskHead(self.head_name, len(added), self.examples.multi_label)]

    @property
    def data_digest(self) -> str:
        examples = self.examples
        labels = examples.labels if examples.targets is None else np.packbits(examples.targets)
        described = repr([self.classes, examples.pixel_format]).encode()
        return hashlib.sha256(b"".join([described, labels.tobytes(), *examples.content_digests])).hexdigest()
