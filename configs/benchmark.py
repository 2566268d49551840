"""What a benchmark runs on, and how it is run."""

import re
from dataclasses import dataclass
from pathlib import Path

from .. import GrowheadError
from .options import Options, option

MOST_TASKS = 999
PYCIL_SEED = 1993  # iCaRL's order, which PyCIL and FACIL keep
CLASS_NAMES_HELP = "a file that names --base_model's classes, one to a line, in the order of its outputs"


def parse_tasks(text: str) -> list[int]:
    """Classes per task: `80,4x5` is one task of 80 classes, then four of 5."""
    sizes: list[int] = []
    for part in re.split(r"[,+]", text):
        match = re.fullmatch(r"\s*(?:([1-9]\d{0,5})\s*[xX×]\s*)?([1-9]\d{0,5})\s*", part)
        if not match:
            raise GrowheadError(f"--tasks: expected a split such as 10x10, 95,5 or 80,4x5; received {text!r}.")
        sizes += [int(match[2])] * int(match[1] or 1)
        if len(sizes) > MOST_TASKS:
            raise GrowheadError(f"--tasks: at most {MOST_TASKS} tasks fit in a run.")
    return sizes


@dataclass(frozen=True)
class Benchmark(Options):
    """Benchmark"""

    dataset: str = option("cifar100", "digits, a TFDS name, a folder of class folders or splits, or an .npz file")
    tasks: str = option("10x10", "classes per task, such as 10x10, 95,5 or 80,4x5")
    class_order: str = option("seed", "seed follows --seed; or pycil, sorted, or a number that seeds the order alone")
    split_seed: int = option(0, "seeds the choice of validation images, and of test images where there are none")
    validation: float = option(
        0.0, "share of the training images to evaluate on, in place of the test images", most=0.9
    )
    base_test: str = option("", "class folders of test photos for --base_model, which is then task 1")
    class_names: str = option("", CLASS_NAMES_HELP)

    def __post_init__(self) -> None:
        if isinstance(self.class_order, int):
            object.__setattr__(self, "class_order", str(self.class_order))
        super().__post_init__()
        parse_tasks(self.tasks)
        if not re.fullmatch(r"seed|pycil|sorted|[0-9]{1,9}", self.class_order):
            raise GrowheadError(
                f"--class_order: expected seed, pycil, sorted or a number; received {self.class_order!r}."
            )

    @property
    def task_sizes(self) -> list[int]:
        return parse_tasks(self.tasks)

    def order_seed(self, seed: int) -> int | None:
        """What shuffles the classes of a run with this --seed. None leaves them as the data set lists them."""
        named = {"seed": seed, "pycil": PYCIL_SEED, "sorted": None}
        return named[self.class_order] if self.class_order in named else int(self.class_order)


@dataclass(frozen=True)
class Execution(Options):
    """Execution

    These leave a run's results as they are.
    """

    reuse: bool = option(True, "take weights already trained by runs in the folder that holds output_dir")
    saved_model: bool = option(True, "also save each teacher as a TensorFlow SavedModel")


@dataclass(frozen=True)
class Output(Options):
    """Output"""

    output_dir: str = option("", "folder for the results; the same command resumes there")

    @property
    def folder(self) -> Path:
        if not self.output_dir:
            raise GrowheadError("Say where the results go, with --output_dir=FOLDER.")
        return Path(self.output_dir).expanduser()
