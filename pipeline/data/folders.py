"""Finding images in folders as people keep them."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ... import GrowheadError
from ..console import listing, notice
from .examples import Examples
from .names import tidy

LITTER = {"__macosx", "thumbs.db", "desktop.ini", "@eadir", "$recycle.bin", "__pycache__", "icon\r"}
SPLITS = {"train", "training", "test", "testing", "val", "valid", "validation"}


def _entries(folder: Path) -> list[Path]:
    return sorted(p for p in folder.iterdir() if not p.name.startswith(".") and p.name.lower() not in LITTER)


def files_under(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Every file but system litter. Content, not the extension, decides later what is an image."""
    if (real := folder.resolve()) in above:  # a link back up the tree
        return
    for path in _entries(folder):
        if path.is_dir():
            yield from files_under(path, above | {real})
        elif path.is_file() or not path.exists():  # a dangling link is reported with the broken files
            yield path


def _has_subfolders(folder: Path) -> bool:
    return any(path.is_dir() for path in _entries(folder))


def read_class_folders(root: Path) -> Examples:
    """`root/<class>/`, with images at any depth below each class."""
    if not root.is_dir():
        raise GrowheadError(f"{root} {'is not a folder' if root.exists() else 'does not exist'}.")
    folders = [path for path in _entries(root) if path.is_dir()]
    if not folders:
        raise GrowheadError(f"{root} holds no class folders. Put each class's photos in {root / '<class name>'}.")
    splits = [folder for folder in folders if folder.name.lower() in SPLITS]
    if splits and len(splits) >= min(2, len(folders)) and all(map(_has_subfolders, splits)):
        raise GrowheadError(
            f"{root} holds the splits {listing(path.name for path in splits)}, not classes. "
            f"Pass one of them, such as {splits[-1]}."
        )
    if loose := [path.name for path in _entries(root) if path.is_file()]:
        notice(f"Ignored {listing(loose)} in {root}: outside any class folder.")
    if len(folders) == 1 and _has_subfolders(folders[0]):
        notice(f"All the folders in {folders[0]} count as the one class {folders[0].name!r}.")
    by_class: dict[str, list[Path]] = {}
    for folder in folders:
        by_class.setdefault(tidy(folder.name), []).extend(files_under(folder))
    names = sorted(by_class)
    labels = np.repeat(np.arange(len(names)), [len(by_class[name]) for name in names])
    return Examples([path for name in names for path in by_class[name]], labels, names)
