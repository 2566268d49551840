"""Matching the names on test photos to a model's classes."""

import re
from collections.abc import Sequence

from ... import GrowheadError
from ..console import listing
from ..store.manifest import Manifest
from .examples import Examples
from .names import look_alikes, unqualified


def _letters(name: str) -> str:
    without_index = re.sub(r" \(\d+\)$", "", name)
    return re.sub(r"\W|_", "", without_index.casefold())


def _numbered_folders(names: Sequence[str], classes: Sequence[str]) -> dict[str, str]:
    """Folders such as 007_n01514668_cock, whose number and ending both point to the same class."""
    numbers = {name: int(match[1]) for name in names if (match := re.match(r"(\d{1,9})_", name))}
    indexed = {name: classes[number] for name, number in numbers.items() if number < len(classes)}
    return {name: ours for name, ours in indexed.items() if _letters(name).endswith(_letters(ours))}


def no_test_photos(manifest: Manifest) -> GrowheadError:
    return GrowheadError(f"No test photo is a readable image of the model's classes ({listing(manifest.classes)}).")


def class_aliases(data: Examples, manifest: Manifest, task: str = "") -> dict[str, str]:
    """The model's class for each of the photos' names that has one.

    A name that several heads have goes to the head of `task`, or else to a single-label one, or else to
    the one that has most of these names.
    """
    candidates = []
    for head, columns in manifest.heads:
        if data.multi_label and not head.multi_label:
            continue
        classes = manifest.classes[columns]
        short_names = [unqualified(name, head.name) for name in classes]
        spellings = _numbered_folders(data.class_names, short_names) | look_alikes(data.class_names, short_names)
        exact = dict(zip(short_names, classes)) | dict(zip(classes, classes))
        spelled = {name: name if name in exact else spellings.get(name) for name in data.class_names}
        found = {name: exact[spelling] for name, spelling in spelled.items() if spelling}
        candidates.append(((head.name == task, not head.multi_label, len(found)), found))
    aliases: dict[str, str] = {}
    for _, found in sorted(candidates, key=lambda candidate: candidate[0]):
        aliases |= found
    return aliases


def split_by_model(data: Examples, manifest: Manifest, task: str = "") -> tuple[Examples, Examples]:
    """The photos of the model's classes, labelled as the model does; and the single-label photos of no class."""
    aliases = class_aliases(data, manifest, task)
    known = data.relabel(manifest.classes, dict.fromkeys(data.class_names, "") | aliases)
    strangers = data.relabel([name for name in data.present_classes() if name not in aliases] or [""])
    return known, strangers.select([]) if data.multi_label else strangers
