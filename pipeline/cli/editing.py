"""The commands that list a model's updates, or change it without photos."""

import sys
from collections.abc import Mapping

from ... import GrowheadError
from ...configs.commands import Confirming, Naming, Printing, Removing
from ...configs.flags import Given
from ..console import counted, listing, notice, table
from .printing import path_of, print_classes, print_json, print_text


def _describe(photos: Mapping[str, int]) -> str:
    return f"{counted(sum(photos.values()), 'photo')} of {listing(photos, 4)}"


def _confirm(given: Given, what: str) -> None:
    notice(f"This erases {what}, and the model's earlier version. It cannot be rolled back.")
    if Confirming.pick(given).yes or not sys.stdin.isatty():
        return
    print("Go on? [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise GrowheadError("Nothing changed.")


def history(given: Given, model: str) -> None:
    from ..model import Model

    updates = Model(path_of(model)).history()
    if Printing.pick(given).json:
        return print_json(updates)
    rows = [
        [each["id"], each["date"][:16].replace("T", " "), _describe(each["photos"]), " ".join(each["note"].split())]
        for each in updates
    ]
    return print(table(["Update", "date (UTC)", "learned", "note"], rows, text_columns=4))


def undo(given: Given, model: str, update_id: str) -> None:
    from .. import editing

    update = editing.undoable(editing.settled_stage(path_of(model)).manifest, update_id)
    _confirm(given, f"update {update.id} ({_describe(update.photos)})")
    print_classes(model, editing.undo(path_of(model), update.id))


def remove(given: Given, model: str, *names: str) -> None:
    from .. import editing

    force = Removing.pick(given).force
    removal = editing.plan_removal(editing.settled_stage(path_of(model)), names, force)
    if removal.manifest.erases:
        _confirm(given, _describe(removal.photos))
    print_classes(model, editing.remove(path_of(model), names, force))


def relabel(given: Given, model: str, update_id: str, old: str, new: str) -> None:
    from .. import editing

    print_classes(model, editing.relabel(path_of(model), update_id, old, new, Naming.pick(given).allow_similar_names))


def rename(given: Given, model: str, old: str, new: str) -> None:
    from .. import editing

    print_classes(model, editing.rename(path_of(model), old, new, Naming.pick(given).allow_similar_names))


def merge(given: Given, out: str, *models: str) -> None:
    from .. import merging

    paths = [path_of(model) for model in models]
    print_classes(out, merging.merge(path_of(out), paths, Naming.pick(given).allow_similar_names))


def rollback(given: Given, model: str) -> None:
    from .. import editing

    rolled_back = editing.rollback(path_of(model))
    print_text(f"Rolled back {rolled_back.change}.")
    print_classes(model, rolled_back.classes)
