"""Downloads that hold a training and a test split, perhaps inside a wrapper, where classes were expected."""

import re
from pathlib import Path
from typing import Literal

from ... import GrowheadError
from ..console import listing, notice
from .folders import IMAGE_SUFFIXES, entries, subfolders

Purpose = Literal["train", "test"]

_ROLES = {
    "train": ("train", "training", "trainset", "trainval"),
    "test": ("test", "testing", "testset"),
    "validation": ("val", "valid", "validation", "eval", "evaluation", "dev", "holdout"),
    "other": ("pred", "predict", "prediction", "unlabeled", "unlabelled"),
}
# Words that may stand beside a role in a split's name, as in seg_train or "Training Data".
_FILLERS = {"set", "data", "dataset", "images", "imgs", "img", "photos", "split", "folder", "dir", "files"}
_WRAPPERS = _FILLERS | {"archive", "raw", "download"}


class SplitsError(GrowheadError):
    """The folders look like splits, and none can be used."""


def _words(folder: Path) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", folder.name)]


def _role(folder: Path) -> str | None:
    words = _words(folder)
    return next((role for role, names in _ROLES.items() if set(words) & set(names)), None)


def _unwrapped(folder: Path) -> Path:
    """Unpacking an archive often leaves one more folder around its content."""
    inside = subfolders(folder)
    if len(inside) != 1:
        return folder
    [only] = inside
    has_photos = any(path.suffix.lower() in IMAGE_SUFFIXES for path in entries(only))
    generic = bool(_words(only)) and set(_words(only)) <= _WRAPPERS
    wraps = generic or only.name == folder.resolve().name or len(splits_in(only)) > 1
    return _unwrapped(only) if wraps and subfolders(only) and not has_photos else folder


def _label_file(split: Path) -> Path | None:
    """As Roboflow leaves one inside the split, and Kaggle beside it."""
    inside = [path for path in entries(split) if path.suffix.lower() == ".csv"]
    beside = [path for path in entries(split.parent) if path.suffix.lower() == ".csv" and _role(path) == _role(split)]
    return next((found[0] for found in (inside, beside) if len(found) == 1), None)


def splits_in(root: Path) -> dict[str, Path]:
    """By role. It is empty if the folders are classes, one of which may well be called train."""
    folders = subfolders(root)
    named = [folder for folder in folders if _role(folder)]
    # "freight train" and "steam train" have the same role, which two splits never do.
    splits = {str(_role(folder)): folder for folder in reversed(named)}
    if len(splits) < 2:
        lone = len(folders) == 1 and named and (subfolders(named[0]) or _label_file(named[0]))
        return splits if lone and len(set(_words(named[0])) - _FILLERS) == 1 else {}
    structured = any(subfolders(folder) or _label_file(folder) for folder in named)
    return splits if len(named) == len(folders) or (structured and 2 * len(named) >= len(folders)) else {}


def labelled_part(split: Path) -> Path | None:
    """The folder of class folders, or the CSV file, that labels a split's photos."""
    inner = _unwrapped(split)
    folders = subfolders(inner)
    only_a_store = len(folders) == 1 and set(_words(folders[0])) <= _WRAPPERS and _words(folders[0])
    return inner if folders and not only_a_store else _label_file(split)


def find_splits(root: Path) -> dict[str, Path]:
    return splits_in(_unwrapped(root))


def choose(root: Path, purpose: Purpose) -> Path:
    """The folder of class folders, or the CSV file, that the user meant by `root`."""
    splits = find_splits(root)
    chosen: Path | None = _unwrapped(root)
    if splits:
        roles = ["train"] if purpose == "train" else ["test", "validation"]
        parts = [labelled_part(splits[role]) for role in roles if role in splits]
        chosen = next(filter(None, parts), None)
    if chosen is None:
        wanted = next((splits[role] for role in roles if role in splits), None)
        cause = f"{wanted} has neither class folders nor one CSV file" if wanted else f"none is for {purpose}ing"
        raise SplitsError(
            f"{root} holds the splits {listing(path.name for path in splits.values())}, not classes, and {cause}. "
            "Pass a folder of class folders, or a CSV file of labels. If these really are classes, learn takes --force."
        )
    if chosen != root:
        notice(f"Using {chosen}{', and none of the other splits' if len(splits) > 1 else ''}.")
    return chosen
