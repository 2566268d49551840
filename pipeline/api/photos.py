"""Making and changing a model."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Unpack

from ...configs import flags
from ...configs.commands import LEARN_GROUPS
from .. import editing, merging
from ..data.inputs import LabelledPhotos, Location
from ..learning import LearnResult, learn_photos
from ..model import HistoryEntry, history_of
from ..store.stages import current_stage
from .keywords import LearnKeywords

if TYPE_CHECKING:
    import keras


def _path(location: Location) -> Path:
    return Path(location).expanduser()


def learn(
    model: Location,
    photos: LabelledPhotos | None = None,
    *,
    test: LabelledPhotos | None = None,
    class_names: Sequence[str] | Location | None = None,
    quality: Literal["best", "fast"] | None = None,
    note: str | None = None,
    force: bool | None = None,
    dry_run: bool | None = None,
    task: str | None = None,
    method: str | None = None,
    backbone: "Location | keras.Model | None" = None,
    base_model: "Location | keras.Model | None" = None,
    image_size: int | None = None,
    **more_flags: Unpack[LearnKeywords],
) -> LearnResult:
    """Creates a model, or adds classes and photos to one. Photos that it has learned before are left out.

    Args:
        model: The model's folder.
        photos: A folder of class folders, a CSV file, `(images, labels)` or a `tf.data.Dataset` of such pairs.
        test: Photos of the old classes, in the same forms. An update that harms them is refused.
        class_names: A list names integer labels. A file, or a list beside a folder, names `base_model`'s classes.
        quality: Of a new model's backbone. The default is "best"; "fast" makes more mistakes.
        note: A remark to keep with this update.
        force: Learn even though a check finds that the photos or folders look wrong.
        dry_run: Check the photos and report, but save nothing.
        task: The name of a new head for these classes, beside the model's others.
        method: By default "analytic", which trains nothing. Others, such as "predkd+l2", train the network.
        backbone: In place of `quality`: "hf://NAME", a file, a model's folder or a Keras model.
        base_model: A classifier to add the classes to, in the same forms.
        image_size: The side in pixels that photos are resized to.
        **more_flags: Any other flag of `growhead learn --helpfull`.

    Returns:
        The update's id, the photos learned, their held-out accuracy, and those that may be mislabelled.

    Raises:
        GrowheadError: For any mistake. The model is then as it was.

    Example:
        >>> result = growhead.learn("pets", "march/", note="rabbits from the shelter")
        >>> result.photos
        {'rabbit': 8}
    """
    keywords = {
        "quality": quality,
        "note": note,
        "force": force,
        "dry_run": dry_run,
        "task": task,
        "method": method,
        "backbone": backbone,
        "base_model": base_model,
        "image_size": image_size,
        **more_flags,
    }
    listed_names = None
    if isinstance(class_names, str | os.PathLike):
        keywords["class_names"] = class_names
    elif class_names is not None:
        listed_names = list(class_names)
    return learn_photos(_path(model), photos, flags.gather(keywords, LEARN_GROUPS), test, listed_names)


def history(model: Location) -> list[HistoryEntry]:
    """Lists the updates that a model holds.

    Args:
        model: The model's folder.

    Returns:
        Oldest first, each update's `id`, `date`, `note`, `photos` by class, and whether it can be undone.

    Example:
        >>> [update["photos"] for update in growhead.history("pets")]
        [{'cat': 8, 'dog': 8}]
    """
    return history_of(current_stage(_path(model)).manifest)


def undo(model: Location, update: str) -> list[str]:
    """Takes back one update, however old, and erases every trace of its photos. This cannot be rolled back.

    Args:
        model: The model's folder.
        update: An id from `history` or from `learn`'s result.

    Returns:
        The classes that are left.

    Example:
        >>> growhead.undo("pets", growhead.learn("pets", "march/").update)
        ['cat', 'dog']
    """
    return editing.undo(_path(model), update)


def relabel(model: Location, update: str, old: str, new: str, *, allow_similar_names: bool = False) -> list[str]:
    """Moves one update's photos of a class to another class, new or known.

    Args:
        model: The model's folder.
        update: An id from `history`.
        old: The class that the photos were learned as.
        new: The class that they belong to.
        allow_similar_names: Take a name that differs from another only by case or spacing as a class of its own.

    Returns:
        The model's classes.

    Example:
        >>> growhead.relabel("pets", growhead.learn("pets", "march/").update, "rabbit", "hare")
        ['cat', 'dog', 'hare']
    """
    return editing.relabel(_path(model), update, old, new, allow_similar_names)


def merge(out: Location, *models: Location, allow_similar_names: bool = False) -> list[str]:
    """Joins models that have the same backbone, as if one had learned all their photos.

    Args:
        out: The folder of the result. If it is a model already, it is one of those that are joined.
        *models: The models' folders. They do not change.
        allow_similar_names: Take names that differ only by case or spacing as different classes.

    Returns:
        The classes of the result.

    Example:
        >>> growhead.merge("both", "pets", "other_site")
        ['cat', 'dog', 'rabbit']
    """
    return merging.merge(_path(out), [_path(model) for model in models], allow_similar_names)


def rename(model: Location, old: str, new: str, *, allow_similar_names: bool = False) -> list[str]:
    """Gives a class another name.

    Args:
        model: The model's folder.
        old: The class's name.
        new: A name that no class has.
        allow_similar_names: Accept a name that differs from another only by case or spacing.

    Returns:
        The model's classes.

    Example:
        >>> growhead.rename("pets", "dog", "hound")
        ['cat', 'hound']
    """
    return editing.rename(_path(model), old, new, allow_similar_names)


def remove(model: Location, *names: str, force: bool = False) -> list[str]:
    """Removes classes, and erases every trace of their photos. This cannot be rolled back.

    Args:
        model: The model's folder.
        *names: The classes.
        force: Where traces must stay, as in a trained network, take out the classes' answers all the same.

    Returns:
        The classes that are left.

    Example:
        >>> growhead.remove("pets", "dog")
        ['cat']
    """
    return editing.remove(_path(model), names, force)


def rollback(model: Location) -> list[str]:
    """Deletes the current version and returns to the one before. A model keeps one step back.

    Args:
        model: The model's folder.

    Returns:
        The classes of the version that is now current.

    Example:
        >>> _ = growhead.rename("pets", "dog", "hound")
        >>> growhead.rollback("pets")
        ['cat', 'dog']
    """
    return editing.rollback(_path(model)).classes
