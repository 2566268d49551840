"""Changing a model without photos: renaming, removing, undoing, relabelling and stepping back."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from .. import GrowheadError
from ..configs.options import suggest
from . import intake
from .console import counted, listing
from .data.names import qualified, refuse_look_alikes, tidy, unqualified
from .learners import choose_learner
from .store import layout, pusher
from .store.files import DamagedError, digest_of, discard
from .store.ledger import Contribution, Ledger, read_ledger
from .store.manifest import Manifest, Update
from .store.stages import Stage, current_stage

TRAINED = "a network was trained on its photos, and trained weights cannot forget exactly"


class RolledBack(NamedTuple):
    classes: list[str]
    change: str  # that was undone


class Removal(NamedTuple):
    manifest: Manifest  # afterwards
    ledger: Ledger
    photos: dict[str, int]  # that go, by class


@contextmanager
def _editing(model: Path) -> Iterator[None]:
    if not layout.versions(model):
        current_stage(model)  # says why there is no model
    with pusher.updating(model):
        yield


def settled_stage(model: Path) -> Stage:
    """The current version, once any erasing that a killed command left half done is finished."""
    with _editing(model):
        return current_stage(model)


def _class_name(manifest: Manifest, name: str) -> str:
    if tidy(name) not in manifest.classes:
        raise GrowheadError(f"The model has no class {name!r}.{suggest(name, manifest.classes)}")
    return tidy(name)


def find_update(manifest: Manifest, update_id: str) -> Update:
    updates = {update.id: update for update in manifest.updates}
    wanted = str(update_id).strip().lower()
    if wanted in manifest.withdrawn:
        raise GrowheadError(f"Update {wanted} has already been undone.")
    if wanted not in updates:
        raise GrowheadError(f"The model has no update {update_id!r}.{suggest(wanted, updates)} See `growhead history`.")
    return updates[wanted]


def _renamed(update: Update, old: str, new: str) -> Update:
    when = pusher.now()
    entries = [replace(entry, name=new, renamed=when) if entry.name == old else entry for entry in update.entries]
    return replace(update, entries=entries)


def classes_of(base_classes: Sequence[str], ledger: Ledger) -> list[str]:
    """In the order that a model has which learned just this ledger."""
    return list(dict.fromkeys([*base_classes, *(entry.name for each in ledger for entry in each.update.entries)]))


def rebuild(model: Path, source: Stage, manifest: Manifest, ledger: Ledger) -> Manifest:
    """Makes the next version of `model` from a ledger."""
    updates = [each.update for each in ledger]
    contents = [(update.id, update.photos) for update in updates]
    # Not from the last fingerprint, which could confirm photos that are gone.
    fingerprint = digest_of([contents, manifest.classes, [network.identity for network in manifest.networks]])
    manifest = replace(manifest, updates=updates, fingerprint=fingerprint, training={}, evaluation={})
    with pusher.drafting(layout.next_version(model)) as folder:
        manifest = choose_learner(manifest.settings).rebuild(source, manifest, ledger, folder)
        pusher.push(folder, manifest)
    return manifest


def rename(model: Path, old: str, new: str, allow_similar_names: bool) -> list[str]:
    with _editing(model):
        stage = current_stage(model)
        before = stage.manifest
        old = _class_name(before, old)
        head = next(head.name for head, columns in before.heads if old in before.classes[columns])
        name = qualified(unqualified(tidy(new), head), head)
        if name in before.classes:
            raise GrowheadError(f"The model already has a class {new!r}. `growhead relabel` moves photos into it.")
        if not allow_similar_names:
            refuse_look_alikes([name], [other for other in before.classes if other != old])
        after = replace(
            before,
            classes=[name if each == old else each for each in before.classes],
            updates=[_renamed(update, old, name) for update in before.updates],
            change=f"renaming {old!r} to {name!r}",
            erases=False,
            evaluation={},
        )
        with pusher.drafting(layout.next_version(model)) as folder:
            stage.carry_all(folder)
            pusher.push(folder, after)
    return after.classes


def _without_classes(before: Manifest, names: set[str]) -> Manifest:
    sizes = [len(set(before.classes[columns]) - names) for _, columns in before.heads]
    temperatures = [temperature for temperature, size in zip(before.calibration.temperatures, sizes) if size]
    base_classes = len(set(before.classes[: before.base_classes]) - names)
    return replace(
        before,
        classes=[name for name in before.classes if name not in names],
        task_heads=[replace(head, size=size) for head, size in zip(before.task_heads, sizes) if size],
        calibration=replace(before.calibration, temperatures=temperatures),
        base_classes=base_classes,
    )


def _why_traces_stay(each: Contribution, kept_slots: set[int]) -> str:
    if each.update.in_weights:
        return TRAINED
    if kept_slots and not each.splits_by_class:
        return f"update {each.update.id} keeps one scatter for all of its classes, which cannot be split"
    return ""


def plan_removal(stage: Stage, names: Sequence[str], force: bool) -> Removal:
    before = stage.manifest
    removed = {_class_name(before, name) for name in names}
    if not 0 < len(removed) < len(before.classes):
        raise GrowheadError("Name at least one class to remove, and leave at least one.")
    ledger, emptied, traces = [], [], ""
    for each in read_ledger(stage):
        kept = {entry.slot for entry in each.update.entries if entry.name not in removed}
        if kept != each.slots:
            traces = traces or _why_traces_stay(each, kept)
        if kept:
            ledger.append(each.keeping(kept))
        else:
            emptied.append(each.update.id)
    if traces and not force:
        raise GrowheadError(
            f"{listing(sorted(removed))} cannot be removed without trace: {traces}. "
            "To take out only the answers, and leave the traces, pass --force."
        )
    photos = {name: count for name, count in before.counts.items() if name in removed}
    after = replace(
        _without_classes(before, removed),
        withdrawn=[*before.withdrawn, *emptied],
        change=f"removing {counted(len(removed), 'class')}",
        erases=not traces and any(photos.values()),
    )
    return Removal(after, ledger, photos)


def remove(model: Path, names: Sequence[str], force: bool) -> list[str]:
    with _editing(model):
        stage = current_stage(model)
        removal = plan_removal(stage, names, force)
        return rebuild(model, stage, removal.manifest, removal.ledger).classes


def undoable(manifest: Manifest, update_id: str) -> Update:
    update = find_update(manifest, update_id)
    if update.in_weights:
        raise GrowheadError(
            f"Update {update.id} cannot be undone: {TRAINED}. `growhead rollback` steps back one version."
        )
    if len(manifest.updates) == 1 and not manifest.base_classes:
        raise GrowheadError(
            f"Update {update.id} is all that the model has learned. To take it back, delete the model's folder."
        )
    return update


def undo(model: Path, update_id: str) -> list[str]:
    with _editing(model):
        stage = current_stage(model)
        before = stage.manifest
        update = undoable(before, update_id)
        ledger = [each for each in read_ledger(stage) if each.update.id != update.id]
        after = replace(
            before,
            classes=classes_of(before.classes[: before.base_classes], ledger),
            withdrawn=[*before.withdrawn, update.id],
            change=f"undoing update {update.id}",
            erases=True,
        )
        return rebuild(model, stage, after, ledger).classes


def relabel(model: Path, update_id: str, old: str, new: str, allow_similar_names: bool) -> list[str]:
    with _editing(model):
        stage = current_stage(model)
        before = stage.manifest
        update, old, new = find_update(before, update_id), tidy(old), tidy(new)
        if update.in_weights:
            raise GrowheadError(f"Update {update.id} cannot be relabelled: {TRAINED}.")
        if old not in update.photos or old == new:
            raise GrowheadError(
                f"Update {update.id} has photos of {listing(update.photos)}. Name one, and another class for them."
            )
        intake.refuse_base_names([new], before, choose_learner(before.settings).teaches_base_classes)
        ledger = [
            replace(each, update=_renamed(update, old, new)) if each.update.id == update.id else each
            for each in read_ledger(stage)
        ]
        classes = classes_of(before.classes[: before.base_classes], ledger)
        if not allow_similar_names:
            refuse_look_alikes([new], [name for name in before.classes if name in classes])
        change = f"moving {counted(update.photos[old], 'photo')} from {old!r} to {new!r}"
        return rebuild(model, stage, replace(before, classes=classes, change=change, erases=False), ledger).classes


def rollback(model: Path) -> RolledBack:
    """Deletes the current version, once the one before has proved whole."""
    with _editing(model):
        versions = layout.versions(model)
        if len(versions) < 2:
            raise GrowheadError(
                f"{model} has no earlier version. A model keeps one step back, and none after undo or remove."
            )
        previous = Stage.open(versions[-2])
        try:
            change = Stage.open(versions[-1], check_files=False).manifest.change
        except DamagedError:
            change = "a damaged version"
        layout.rolled_back_marker(versions[-1]).touch()
        discard(versions[-1])
    return RolledBack(previous.manifest.classes, change)
