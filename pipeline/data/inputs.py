"""What the Python API takes: folders, files, bytes, arrays and `tf.data.Dataset`s."""

import os
import tarfile
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias

import numpy as np
from PIL.Image import Image

from ... import GrowheadError
from . import splits
from .decoding import from_pillow
from .examples import Examples
from .folders import files_under, read_class_folders
from .label_files import read_label_file
from .names import tidy
from .sources import InMemory, Source

Location: TypeAlias = str | os.PathLike[str]
OneImage: TypeAlias = Location | bytes | BinaryIO | np.ndarray | Image
Images: TypeAlias = OneImage | Iterable[Any]  # a list of images, a batch, or a tf.data.Dataset
LabelledPhotos: TypeAlias = Location | tuple[Images, Any] | Iterable[Any]  # the last is a tf.data.Dataset of pairs
MOST_CHANNELS = 4


def is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)


def as_image(image: Any) -> np.ndarray:
    """One image, shaped (height, width, channels)."""
    array = np.asarray(image)
    if array.dtype.kind not in "biuf":
        raise GrowheadError(f"Expected images as paths, bytes or numbers; received {type(image).__name__}.")
    if array.ndim == 2:
        array = array[..., None]
    elif array.ndim == 3 and array.shape[-1] > MOST_CHANNELS and array.shape[0] in (1, 3):
        array = array.transpose(1, 2, 0)
    if array.ndim != 3 or array.shape[-1] > MOST_CHANNELS or 0 in array.shape:
        raise GrowheadError(f"Expected an image shaped (height, width[, channels]); received {array.shape}.")
    return array


def _is_one_image(shape: tuple[int, ...]) -> bool:
    return len(shape) == 2 or (len(shape) == 3 and shape[-1] <= MOST_CHANNELS)


def _dataset_items(dataset: Any) -> Iterator[tuple[Any, Any]]:
    if dataset.cardinality() == -1:
        raise GrowheadError("The data set repeats for ever. Pass it without .repeat().")
    for element in dataset.as_numpy_iterator():
        if isinstance(element, dict):
            element = element["image"], element.get("label")
        images, labels = element[:2] if isinstance(element, tuple) else (element, None)
        if isinstance(images, bytes) or _is_one_image(images.shape) or (labels is not None and np.ndim(labels) == 0):
            yield images, labels
        else:
            yield from zip(images, [None] * len(images) if labels is None else labels)


def _sources_of(item: Any) -> Iterable[Source]:
    if isinstance(item, InMemory):
        return [item]
    if isinstance(item, Image):
        return [from_pillow(item)]
    if isinstance(item, bytes | bytearray | memoryview):
        return [InMemory(bytes(item))]
    if hasattr(item, "read"):
        name = getattr(item, "name", None)
        return [InMemory(item.read(), name if isinstance(name, str) else None)]
    if not is_path(item):
        return [as_image(item)]
    path = Path(item).expanduser()
    if not path.exists():
        raise GrowheadError(f"{path} does not exist.")
    return files_under(path) if path.is_dir() else [path]


def as_sources(images: Any, is_batch: bool = False) -> Iterable[Source]:
    """Files and folders, or one image, or a batch or a list of images. A data set is read only as it is used."""
    if hasattr(images, "as_numpy_iterator"):
        return (source for image, _ in _dataset_items(images) for source in _sources_of(image))
    if is_path(images) or isinstance(images, Image | bytes | bytearray | memoryview) or hasattr(images, "read"):
        images = [images]
    elif hasattr(images, "shape") and np.asarray(images).dtype.kind in "biuf":
        images = np.asarray(images)
        if images.ndim < 2:
            raise GrowheadError(f"Expected images, received an array shaped {images.shape}.")
        if not is_batch and _is_one_image(images.shape):
            images = [images]
        elif not is_batch and images.ndim == 3 and len(images) == 3:
            raise GrowheadError(
                f"An array shaped {images.shape} could be one colour image or three grey ones. "
                "Pass [array] for one, or list(array) for three."
            )
    return [source for item in images for source in _sources_of(item)]


def _text(value: Any) -> str:
    return tidy(value.decode() if isinstance(value, bytes) else str(value))


def labelled(images: Iterable[Source], labels: Any, class_names: Sequence[str] | None) -> Examples:
    """Labels are names, or numbers (plain or one-hot) that `class_names` may name."""
    sources, labels = list(images), np.asarray(labels)
    if labels.ndim == 2:
        if labels.shape[1] > 1 and not np.all(np.count_nonzero(labels, axis=1) == 1):
            raise GrowheadError(
                "Expected one label for each image, but the label rows are not one-hot. "
                "Give several labels an image in a CSV file."
            )
        labels = labels[:, 0] if labels.shape[1] == 1 else labels.argmax(1)
    if labels.shape != (len(sources),) or not len(sources) or any(label is None for label in labels):
        raise GrowheadError(f"Expected one label for each of {len(sources)} images; received {labels.shape}.")
    if labels.dtype.kind == "f" and np.all(labels == labels.round()):
        labels = labels.astype(int)
    values, indices = np.unique(labels, return_inverse=True)
    if class_names is not None and labels.dtype.kind in "iu":
        if values[0] < 0 or values[-1] >= len(class_names):
            raise GrowheadError(f"Labels run {values[0]}..{values[-1]}, but {len(class_names)} classes are named.")
        values = np.array([class_names[value] for value in values], object)
    names = [_text(value) for value in values]
    return Examples(sources, indices, names).relabel(list(dict.fromkeys(names)))


def _is_archive(path: Path) -> bool:
    return path.suffix.lower() in (".zip", ".7z", ".rar") or tarfile.is_tarfile(path)


def read_location(path: Path, purpose: splits.Purpose | None, photo_dir: str = "") -> Examples:
    """With no `purpose`, the folders are classes whatever their names."""
    if not path.exists():
        raise GrowheadError(f"{path} does not exist.")
    if path.is_file() and _is_archive(path):
        raise GrowheadError(f"{path} is an archive. Unpack it, and pass the folder.")
    if path.is_file() and zipfile.is_zipfile(path):
        raise GrowheadError(f"{path} is a workbook or an archive. Save it as a CSV file, or unpack it.")
    if path.is_dir() and purpose:
        path = splits.choose(path, purpose)
    if path.is_file():
        return read_label_file(path, Path(photo_dir).expanduser() if photo_dir else path.parent)
    if photo_dir:
        raise GrowheadError("--photo_dir has no effect with class folders. It needs a CSV file as PHOTOS.")
    return read_class_folders(path)


def as_examples(
    data: Any, class_names: Sequence[str] | None = None, purpose: splits.Purpose | None = "train", photo_dir: str = ""
) -> Examples:
    """A folder of class folders, a CSV file, an `(images, labels)` pair, or a data set of such pairs."""
    if is_path(data):
        return read_location(Path(data).expanduser(), purpose, photo_dir)
    if hasattr(data, "as_numpy_iterator"):
        items = list(_dataset_items(data))
        names = getattr(data, "class_names", None) if class_names is None else class_names
        return labelled(as_sources([image for image, _ in items]), [label for _, label in items], names)
    if isinstance(data, tuple | list) and len(data) == 2:
        images, labels = data
        is_batch = hasattr(images, "shape") and np.ndim(labels) > 0 and len(images) == len(labels)
        return labelled(as_sources(images, is_batch), labels, class_names)
    raise GrowheadError(f"Expected a folder, (images, labels) or a tf.data.Dataset; received {type(data)}.")
