"""Peak memory and time when the photos grow tenfold.

    python benchmarks/scale.py PHOTOS [TEXT...]

PHOTOS is any folder with photos below it. Cropped copies of them, all distinct, make up each set.
With TEXT, only the rows whose labels contain one are measured.
"""

import itertools
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image
from processes import GROWHEAD, WORKERS, Finished, heading, measure, show

SMALL, FAST = "--backbone=small", "--quality=fast"


def _copies(originals: list[Image.Image], folder: Path, classes: int, count: int) -> Path:
    """A random crop makes each a photo of its own."""
    random = np.random.default_rng([count, *folder.name.encode()])
    for index, photo in zip(range(count), itertools.cycle(originals)):
        margins = random.integers(0, min(photo.size) // 4, 4)
        path = folder / f"class{index % classes}" / f"{index}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        photo.crop((*margins[:2], *(photo.size - margins[2:]))).save(path)
    return folder


def main(source: Path, wanted: list[str], scratch: Path) -> None:
    originals = [Image.open(path).convert("RGB") for path in sorted(source.rglob("*.jpg"))[:500]]

    def photos(classes: int, count: int, split: str = "train") -> Path:
        folder = scratch / f"{classes}_{count}" / split
        return folder if folder.exists() else _copies(originals, folder, classes, count)

    def benchmark(classes: int, count: int, tasks: str, size: int, tfds: bool = False) -> Finished:
        data, out = photos(classes, count).parent, scratch / f"run{classes}_{count}" / "run"
        _copies(originals, data / "test", classes, max(count // 5, classes))
        if tfds:
            measure(sys.executable, WORKERS / "prepare_tfds.py", data, TFDS_DATA_DIR=str(data))
        flags = f"--dataset={'made_up' if tfds else data}", f"--tasks={tasks}", f"--image_size={size}", "--epochs=1"
        return measure(
            GROWHEAD, "run", *flags, SMALL, "--nosaved_model", f"--output_dir={out}", TFDS_DATA_DIR=str(data)
        )

    def row(label: str, count: int, once: Callable[[int], Finished]) -> None:
        if wanted and not any(text in label for text in wanted):
            return
        few, many = once(count), once(10 * count)
        memory = f"{few.megabytes:.0f}, {many.megabytes:.0f}", f"{many.megabytes / few.megabytes:.2f}"
        show(
            label, f"{count:,}", *memory, f"{few.seconds:.1f}, {many.seconds:.1f}", f"{many.seconds / few.seconds:.1f}"
        )

    model, wide = scratch / "model", scratch / "wide"
    measure(GROWHEAD, "learn", model, photos(10, 50), FAST)  # so that no row pays for converting a backbone
    measure(GROWHEAD, "learn", wide, photos(10, 50), SMALL)
    heading("Command", "Photos", "Peak MB", "Ratio", "Seconds", "Ratio")
    row("`learn`", 300, lambda n: measure(GROWHEAD, "learn", f"{model}{n}", photos(10, n), FAST))
    for command in ("evaluate", "predict"):
        row(f"`{command}`", 300, lambda n, command=command: measure(GROWHEAD, command, model, photos(10, n)))
    training = "--method=predkd+ewc", SMALL, "--image_size=96", "--epochs=1"
    row(
        "`learn` with PredKD + EWC, 96 px",
        1000,
        lambda n: measure(
            GROWHEAD, "learn", scratch / f"ewc{n}", photos(10, n), *training, f"--fisher_examples={n // 10}"
        ),
    )
    row("`run` from TFDS, 96 px", 700, lambda n: benchmark(4, n, "2x2", 96, tfds=True))
    start = f"--start_from={wide}"
    row(
        "`learn`, 1,000 classes, 32 px",
        5000,
        lambda n: measure(GROWHEAD, "learn", f"{wide}{n}", photos(1000, n), start),
    )
    row("`evaluate`, 1,000 classes", 5000, lambda n: measure(GROWHEAD, "evaluate", f"{wide}{n}", photos(1000, n)))
    row("`run`, 100 tasks, 16 px", 1000, lambda n: benchmark(100, n, "100x1", 16))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(sys.argv[1]), sys.argv[2:], Path(folder))
