"""What a source of examples is given."""

from dataclasses import dataclass

import keras
import numpy as np

from .... import GrowheadError
from ....configs.settings import Settings
from ...task import Task
from ..engine import Engine
from ..inputs import TaskInputs


@dataclass(frozen=True)
class Context:
    task: Task
    classifier: keras.Model
    engine: Engine
    inputs: TaskInputs

    @property
    def settings(self) -> Settings:
        return self.task.settings

    def stored(self, name: str) -> dict[str, np.ndarray]:
        assert self.task.parent
        if not self.task.parent.has(name):
            replay = self.settings.method.replay
            raise GrowheadError(f"--method={replay} needs the old classes to have been learned with it.")
        return self.task.parent.arrays(name)
