"""The work that every training worker is given: a second task of ten classes, at batch 128."""

import json
import sys
from types import SimpleNamespace

import numpy as np

BATCH, CLASSES = 128, 10
MEAN, DEVIATION = (0.5071, 0.4865, 0.4409), (0.2673, 0.2564, 0.2762)

# network, size, ewc, steps, runs; for peers bfloat16; for growhead perhaps precision
job = SimpleNamespace(**json.loads(sys.argv[1]))


def images(count: int, first_label: int) -> tuple[np.ndarray, np.ndarray]:
    """Noise, since speed does not depend on what the pixels show."""
    pixels = np.random.default_rng(first_label).integers(0, 256, (count, job.size, job.size, 3), np.uint8)
    return pixels, first_label + np.arange(count) % CLASSES


def finish(images_per_second: list[float]) -> None:
    """Prints the last `runs` epochs' speeds. Earlier epochs warm up."""
    print(json.dumps(images_per_second[-job.runs :]))
    sys.exit()
