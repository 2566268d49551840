"""A benchmark's data: where it comes from, and its split into tasks."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ... import GrowheadError
from ...configs.benchmark import Benchmark
from ..console import listing, notice
from ..data import splits
from ..data.examples import Examples
from ..data.inputs import as_sources, labelled, read_location
from ..data.pixel_range import RangeError, as_bytes, needed_level
from ..startup import require_packages
from ..store.manifest import PixelFormat
from .tfds import read_tfds

PATH_FLAGS = ("dataset", "base_test", "class_names")
TEST_SHARE = 0.2  # of a data set that comes without test images


@dataclass(frozen=True)
class Dataset:
    train: Examples
    test: Examples
    digest: str  # the same wherever the data lies
    base_test: Examples | None = None  # of --base_model's classes


def _in_bytes(*parts: Examples) -> list[Examples]:
    """Arrays that are deeper than bytes, all read by the white level of the first part."""
    deep: list[Any] = [source for source in parts[0].sources if getattr(source, "dtype", np.uint8) != np.uint8]
    try:
        pixel_format = PixelFormat(max(map(needed_level, deep), default=0))
        return [replace(part, sources=[as_bytes(source, pixel_format) for source in part.sources]) for part in parts]  # type: ignore[arg-type]
    except RangeError as error:
        raise GrowheadError(f"--dataset has an image that cannot be used: {error}.") from None


def _digits() -> tuple[Examples, Examples]:
    require_packages("--dataset=digits", "sklearn")
    from sklearn.datasets import load_digits

    digits = load_digits()
    [examples] = _in_bytes(labelled(as_sources(digits.images / 16), digits.target, None))
    return examples.split(TEST_SHARE)


def _npz(path: Path) -> tuple[Examples, Examples]:
    try:
        with np.load(path, allow_pickle=False) as archive:
            names = archive["class_names"].tolist() if "class_names" in archive else None
            parts = [(archive[f"x_{split}"], archive[f"y_{split}"]) for split in ("train", "test")]
    except Exception as error:  # NumPy, zipfile and zlib share no error type
        raise GrowheadError(
            f"Expected {path} to be an .npz file of x_train, y_train, x_test and y_test: {error}"
        ) from None
    train, test = _in_bytes(*(labelled(as_sources(images, is_batch=True), labels, names) for images, labels in parts))
    return train, test


def _folders(root: Path) -> tuple[Examples, Examples | None]:
    found = splits.find_splits(root)
    if not found:
        return read_location(root, "train"), None
    parts = {role: splits.labelled_part(folder) for role, folder in found.items()}
    if not (train := parts.get("train")):
        raise GrowheadError(f"--dataset: expected class folders in {root}, or in a training split there.")
    test = parts.get("test") or parts.get("validation")
    return read_location(train, None), read_location(test, None) if test else None


def with_full_paths(benchmark: Benchmark) -> Benchmark:
    """So that a stored config replays from any folder."""
    texts = {name: getattr(benchmark, name) for name in PATH_FLAGS}
    paths = {name: Path(text).expanduser() for name, text in texts.items() if text not in ("", "digits")}
    return Benchmark.pick(vars(benchmark) | {name: path.resolve() for name, path in paths.items() if path.exists()})


def _read(dataset: str) -> tuple[Examples, Examples | None]:
    path = Path(dataset).expanduser()
    if dataset == "digits":
        return _digits()
    if dataset and path.exists():
        return _folders(path) if path.is_dir() else _npz(path)
    if not dataset or path.suffix == ".npz" or path.is_absolute() or dataset.startswith("."):
        raise GrowheadError(f"--dataset: {dataset!r} does not exist.")
    return read_tfds(dataset)


def _identity(source: Any) -> bytes:
    """Files count by name and size, so that no image of a finished task is read again."""
    if isinstance(source, np.ndarray):
        return source.tobytes()
    return ascii((source.name, source.lstat().st_size) if isinstance(source, Path) else source.length).encode()


def _digest(*parts: Examples | None) -> str:
    digest = hashlib.sha256()
    for examples in filter(None, parts):
        digest.update(repr((list(examples.class_names), examples.labels.tolist())).encode())
        for source in examples.sources:
            digest.update(_identity(source))
    return digest.hexdigest()[:16]


def load_dataset(benchmark: Benchmark) -> Dataset:
    train, test = _read(benchmark.dataset)
    if train.multi_label:
        raise GrowheadError("--dataset: a benchmark needs exactly one label for each image.")
    if test is None:
        notice(f"{benchmark.dataset} has no test split. A fifth of each class is set aside, by --split_seed.")
        train, test = train.split(TEST_SHARE, benchmark.split_seed)
    elif benchmark.split_seed and not benchmark.validation:
        raise GrowheadError(f"--split_seed has no effect: {benchmark.dataset} has its own test split.")
    if strangers := sorted(set(test.present_classes()) - set(train.class_names)):
        raise GrowheadError(f"--dataset: {listing(strangers)} have test images but no training images.")
    base_test = read_location(Path(benchmark.base_test).expanduser(), "test") if benchmark.base_test else None
    digest = _digest(train, test, base_test)
    if benchmark.validation:
        train, test = train.split(benchmark.validation, benchmark.split_seed)
    return Dataset(train, test, digest, base_test)


def split_classes(dataset: Dataset, benchmark: Benchmark, seed: int) -> list[list[str]]:
    """Each task's classes. Classes past the last task are left out."""
    names, sizes = dataset.train.class_names, benchmark.task_sizes
    if sum(sizes) > len(names):
        raise GrowheadError(
            f"--tasks={benchmark.tasks} needs {sum(sizes)} classes, but {benchmark.dataset} has {len(names)}."
        )
    order = np.arange(len(names))
    if (order_seed := benchmark.order_seed(seed)) is not None:
        order = np.random.RandomState(order_seed).permutation(order)  # its stream is frozen across NumPy releases
    tasks = [[names[index] for index in part] for part in np.split(order, np.cumsum(sizes))[:-1]]
    if empty := sorted({name for task in tasks for name in task} - set(dataset.train.present_classes())):
        raise GrowheadError(f"--dataset: {listing(empty)} have no training images.")
    tested = set(dataset.test.present_classes())
    for number, task in enumerate(tasks, 1):
        if not tested.intersection(task):
            raise GrowheadError(f"--dataset: task {number} ({listing(task)}) has no images to evaluate on.")
    return tasks
