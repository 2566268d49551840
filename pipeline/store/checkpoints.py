"""The trainer's state after a finished epoch."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..cluster import chief_only
from ..console import notice
from .files import DamagedError, read_arrays, write_arrays, written_whole


@dataclass(frozen=True)
class Checkpoint:
    epochs: int
    seconds: float
    arrays: list[np.ndarray]


@chief_only
def save_checkpoint(path: Path, fingerprint: str, checkpoint: Checkpoint) -> None:
    header = {"fingerprint": fingerprint, "epochs": checkpoint.epochs, "seconds": checkpoint.seconds}
    with written_whole(path) as scratch:
        write_arrays(scratch, header | {str(index): array for index, array in enumerate(checkpoint.arrays)})


def load_checkpoint(path: Path, fingerprint: str) -> Checkpoint | None:
    if not path.exists():
        return None
    try:
        stored = read_arrays(path)
    except DamagedError as error:
        notice(f"{error} This task starts again.")
        return None
    if stored.pop("fingerprint") != fingerprint:
        notice("The unfinished task was begun with other data, settings, code or hardware, so it starts again.")
        return None
    return Checkpoint(int(stored.pop("epochs")), float(stored.pop("seconds")), list(stored.values()))
