"""`merge`: one model from the ledgers of several."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from .. import GrowheadError
from ..configs.compatibility import can_merge, effective_flags
from ..models.heads.summaries import ClassSummary
from .console import counted, listing, notice
from .data.names import look_alikes, refuse_look_alikes
from .editing import classes_of, rebuild
from .store import layout, pusher
from .store.ledger import Contribution, Ledger, read_ledger
from .store.manifest import Manifest, PixelFormat
from .store.stages import Stage, current_stage

_SHAPE_HEAD = ("extension", "head", "projection_width", "shrinkage")
_SHAPE_FEATURES = ("backbone", "base_model", "image_size", "normalization", "quantization", "features", "flips", "seed")
SAME_PHOTOS = 0.05  # of the distance that the means of two different batches of a class would have


def _named_differences(first: Manifest, second: Manifest, flags: Sequence[str]) -> str:
    ours, theirs = effective_flags(first.settings), effective_flags(second.settings)
    differing = [flag for flag in flags if ours.get(flag) != theirs.get(flag)]
    return ", ".join(f"--{flag} is {ours.get(flag) or 'unset'} and {theirs.get(flag) or 'unset'}" for flag in differing)


def _difference(first: Manifest, second: Manifest) -> str:
    """Why two models' statistics cannot be added; empty if they can."""
    if [network.identity for network in first.networks] != [network.identity for network in second.networks]:
        revisions = [", ".join(network.revision for network in each.networks) for each in (first, second)]
        by_revision = (
            f"the revisions are {' and '.join(revisions)}" if all(revisions) and revisions[0] != revisions[1] else ""
        )
        cause = _named_differences(first, second, _SHAPE_FEATURES) or by_revision
        return f"their backbones differ: {cause or 'the weights, or the growhead that prepared them, are not the same'}"
    flags = [*_SHAPE_HEAD, "seed"] if first.settings.head.head == "ranpac" else _SHAPE_HEAD
    if cause := _named_differences(first, second, flags):
        return f"their heads differ: {cause}"
    if cause := _named_differences(first, second, ["interpolation"]):
        return f"they resize photos differently: {cause}"
    if first.classes[: first.base_classes] != second.classes[: second.base_classes]:
        return "their base models' classes differ"
    levels = {first.pixel_format.white_level, second.pixel_format.white_level} - {0}
    if len(levels) > 1:
        return f"they take {min(levels)} and {max(levels)} as white in 16-bit photos"
    return ""


def _refuse_unlike(stages: dict[Path, Stage]) -> None:
    (first_path, first), *others = stages.items()
    for path, stage in stages.items():
        if not can_merge(stage.manifest.settings):
            raise GrowheadError(f"{path} cannot be merged: its network was trained, and trained weights do not add up.")
    for path, stage in others:
        if cause := _difference(first.manifest, stage.manifest):
            raise GrowheadError(f"{first_path} and {path} cannot be merged, because {cause}.")


def _refuse_similar_across(classes: Sequence[str], manifests: Sequence[Manifest]) -> None:
    """Names that one model already keeps apart are left so."""
    known: list[str] = []
    for manifest in manifests:
        own = sorted(set(manifest.classes) & set(classes))
        others = sorted(set(known) - set(own))
        clashes = {name: match for name, match in look_alikes(own, others).items() if match in others}
        refuse_look_alikes([name for name in clashes if name not in known], others)
        known += own


def _reconciled(first: Contribution, second: Contribution) -> Contribution:
    """Two copies of one update. What either has removed stays removed, and the later name of a class holds."""
    theirs = {entry.slot: entry for entry in second.update.entries}
    kept = first.keeping(first.slots & second.slots)
    entries = [
        max(entry, theirs[entry.slot], key=lambda each: (each.renamed, each.name)) for entry in kept.update.entries
    ]
    return replace(kept, update=replace(kept.update, entries=entries))


def _same_photos(first: ClassSummary, second: ClassSummary) -> bool:
    gap = np.square(first.mean - second.mean).sum()
    return bool(gap <= SAME_PHOTOS * np.square(first.factor).sum() / first.count**2)


def _without_repeats(ledger: Ledger) -> Ledger:
    """Two sites may have learned the very same photos of a class. Their digests differ, but their means agree."""
    seen: dict[tuple[str, int], list[ClassSummary]] = {}
    result = []
    for each in ledger:
        kept = set(each.slots)
        for entry in [entry for entry in each.update.entries if entry.slot in each.summaries]:
            summary, earlier = each.summaries[entry.slot], seen.setdefault((entry.name, entry.photos), [])
            if any(_same_photos(summary, other) for other in earlier):
                notice(
                    f"The same {counted(entry.photos, 'photo')} of {entry.name!r} were learned twice, and count once."
                )
                kept.remove(entry.slot)
            earlier.append(summary)
        if kept:
            result.append(each.keeping(kept))
    return result


def _refuse_shared_batches(ledger: Ledger) -> None:
    owners: dict[str, str] = {}
    for each in ledger:
        for entry in each.update.entries:
            if any(owners.setdefault(batch, each.update.id) != each.update.id for batch in entry.batches):
                raise GrowheadError(
                    f"Both models learned the same photos of {entry.name!r} with an earlier growhead, which kept "
                    "nothing to take them out by. They would count twice."
                )


def _joined(ledgers: Sequence[Ledger], withdrawn: set[str]) -> Ledger:
    by_id: dict[str, Contribution] = {}
    for each in (each for ledger in ledgers for each in ledger if each.update.id not in withdrawn):
        by_id[each.update.id] = _reconciled(by_id[each.update.id], each) if each.update.id in by_id else each
    in_order = sorted(by_id.values(), key=lambda each: (each.update.date, each.update.id))
    _refuse_shared_batches(in_order)
    return _without_repeats([each for each in in_order if each.slots])


def _pixel_format(manifests: Sequence[Manifest]) -> PixelFormat:
    return max((manifest.pixel_format for manifest in manifests), key=lambda each: each.white_level)


def _contents(ledger: Ledger) -> set[tuple[str, int, str]]:
    return {(each.update.id, entry.slot, entry.name) for each in ledger for entry in each.update.entries}


def merge(out: Path, models: Sequence[Path], allow_similar_names: bool) -> list[str]:
    """If `out` is a model already, it is one of those that are joined."""
    if not models:
        raise GrowheadError("merge takes OUT and at least one MODEL.")
    stages = {path: current_stage(path) for path in models if path.resolve() != out.resolve()}
    ledgers = [read_ledger(stage) for stage in stages.values()]
    if stages:
        _refuse_unlike(stages)
    with pusher.updating(out):
        own: Ledger = []
        if exists := layout.versions(out) or len(stages) < len(models):
            stages = {out: current_stage(out)} | stages
            _refuse_unlike(stages)
            own = read_ledger(stages[out])
        manifests = [stage.manifest for stage in stages.values()]
        withdrawn = {update_id for manifest in manifests for update_id in manifest.withdrawn}
        ledger = _joined([own, *ledgers], withdrawn)
        first = manifests[0]
        classes = classes_of(first.classes[: first.base_classes], ledger)
        if not classes:
            raise GrowheadError("Nothing is left to merge: each update has been undone in one of the models.")
        if not allow_similar_names:
            _refuse_similar_across(classes, manifests)
        if exists and _contents(ledger) == _contents(own) and withdrawn == set(first.withdrawn):
            notice(f"Nothing changed: {out} already has all that {listing(map(str, models))} learned.")
            return first.classes
        dropped = {(update_id, slot) for update_id, slot, _ in _contents(own)} - {key[:2] for key in _contents(ledger)}
        after = replace(
            first,
            classes=classes,
            withdrawn=sorted(withdrawn),
            pixel_format=_pixel_format(manifests),
            change=f"merging {counted(len(models), 'model')}",
            erases=bool(dropped),
        )
        return rebuild(out, next(iter(stages.values())), after, ledger).classes
