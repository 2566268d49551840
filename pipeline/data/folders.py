"""Finding images in folders as people keep them."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ... import GrowheadError
from ..console import listing, notice
from ..store import layout
from .examples import Examples
from .names import tidy

LITTER = {"__macosx", "thumbs.db", "desktop.ini", "@eadir", "$recycle.bin", "__pycache__", "icon\r"}
HIDDEN_LITTER = (".git", ".ipynb", ".thumb", ".trash", ".cache", ".venv", ".spotlight", ".fsevents", ".dvc", ".partial")
IMAGE_SUFFIXES = {".jpg", ".jpeg", ".png", ".webp", ".heic", ".heif", ".tif", ".tiff", ".bmp", ".gif", ".avif"}
IMAGE_SUFFIXES |= {".ppm", ".pgm", ".pbm"}


def _is_content(path: Path) -> bool:
    if path.name.startswith(".") or path.name.lower() in LITTER:
        return False
    if not path.is_dir():
        return True
    leads_back_up = path.is_symlink() and path.parent.resolve().is_relative_to(path.resolve())
    return not leads_back_up and not layout.holds_model(path)


def entries(folder: Path) -> list[Path]:
    """Without litter, links back up the tree, and growhead's own models."""
    return sorted(filter(_is_content, folder.iterdir()))


def subfolders(folder: Path) -> list[Path]:
    return [path for path in entries(folder) if path.is_dir()]


def files_under(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Content, not the extension, decides later what is an image."""
    real = folder.resolve()
    if any(path.is_relative_to(real) for path in above):  # reached through links, from below itself
        return
    for path in entries(folder):
        if path.is_dir():
            yield from files_under(path, above | {real})
        elif path.is_file() or not path.exists():  # a dangling link is reported with the broken files
            yield path


def _hidden_classes(root: Path) -> list[str]:
    hidden = [path for path in root.glob(".*") if path.is_dir() and not path.name.lower().startswith(HIDDEN_LITTER)]
    return sorted(
        path.name for path in hidden if any(file.suffix.lower() in IMAGE_SUFFIXES for file in files_under(path))
    )


def read_class_folders(root: Path) -> Examples:
    """`root/<class>/`, with images at any depth below each class."""
    folders = subfolders(root)
    if hidden := _hidden_classes(root):
        notice(
            f"Skipped {listing(hidden)} in {root}: a name that starts with a dot hides a folder. Rename it to use it."
        )
    if not folders:
        raise GrowheadError(f"{root} holds no class folders. Put each class's photos in {root / '<class name>'}.")
    if loose := [path.name for path in entries(root) if path.is_file()]:
        notice(f"Ignored {listing(loose)} in {root}: outside any class folder.")
    if len(folders) == 1 and subfolders(folders[0]):
        notice(f"All the folders in {folders[0]} count as the one class {folders[0].name!r}.")
    by_class: dict[str, list[Path]] = {}
    for folder in folders:
        by_class.setdefault(tidy(folder.name), []).extend(files_under(folder, frozenset([root.resolve()])))
    names = sorted(by_class)
    labels = np.repeat(np.arange(len(names)), [len(by_class[name]) for name in names])
    return Examples([path for name in names for path in by_class[name]], labels, names)
