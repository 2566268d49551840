"""What each update added to a model, kept apart so that it can be taken out again."""

import hashlib
import secrets
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from ...models.heads.summaries import ClassSummary, statistics_of
from ...models.statistics import Statistics
from . import layout
from .files import write_arrays
from .manifest import Update
from .stages import Stage

Arrays = dict[str, Any]


def new_id() -> str:
    """Random, so that no two sites choose the same. Its first letter keeps it from being read as a number."""
    return secrets.choice("abcdf") + secrets.token_hex(5)[:9]


def keyed_digests(key: str, pixel_digests: Sequence[bytes]) -> np.ndarray:
    secret = bytes.fromhex(key)
    joined = b"".join(hashlib.blake2b(digest, digest_size=8, key=secret).digest() for digest in pixel_digests)
    return np.frombuffer(joined, "<u8")


@dataclass(frozen=True)
class Pool:
    """Photos of several classes with one scatter: the rest of a large update, or all of one that cannot be split."""

    slots: list[int]
    packed: Arrays

    @property
    def statistics(self) -> Statistics:
        return Statistics.from_arrays(self.packed)

    def keeping(self, slots: Collection[int], keep_scatter: bool) -> Self:
        kept = [row for row, slot in enumerate(self.slots) if slot in slots]
        if len(kept) == len(self.slots):
            return self
        rest = self.statistics.keeping(np.array(kept, int))
        if not (keep_scatter or rest.per_class):
            rest = rest.without_scatter()
        compact = self.packed["triangles"].dtype == np.float32
        return type(self)([self.slots[row] for row in kept], rest.arrays(compact))


@dataclass(frozen=True)
class Contribution:
    update: Update
    digests: dict[int, np.ndarray] = field(default_factory=dict)  # of each photo, by slot
    summaries: dict[int, ClassSummary] = field(default_factory=dict)  # by slot
    pools: list[Pool] = field(default_factory=list)

    @property
    def slots(self) -> set[int]:
        return {entry.slot for entry in self.update.entries}

    @property
    def splits_by_class(self) -> bool:
        """Whether a class can go without trace, and without the other classes losing all of their scatter."""
        shared = any(pool.packed["triangles"].ndim == 1 for pool in self.pools)
        return not self.update.in_weights and (bool(self.summaries) or not shared)

    def keeping(self, slots: Collection[int]) -> Self:
        entries = [entry for entry in self.update.entries if entry.slot in slots]
        pools = [pool for pool in self.pools if set(pool.slots) & set(slots)]
        return type(self)(
            update=replace(self.update, entries=entries),
            digests={slot: digests for slot, digests in self.digests.items() if slot in slots},
            summaries={slot: summary for slot, summary in self.summaries.items() if slot in slots},
            pools=[pool.keeping(slots, keep_scatter=not self.splits_by_class) for pool in pools],
        )


Ledger = list[Contribution]


def learned_classes(ledger: Ledger, classes: Sequence[str]) -> list[str]:
    """Those that have photos, in the model's order. They are the rows of its statistics."""
    named = {entry.name for each in ledger for entry in each.update.entries}
    return [name for name in classes if name in named]


def summaries_by_class(ledger: Ledger, classes: Sequence[str]) -> list[list[ClassSummary]]:
    by_name: dict[str, list[ClassSummary]] = {name: [] for name in classes}
    for each in ledger:
        for entry in each.update.entries:
            if entry.slot in each.summaries:
                by_name[entry.name].append(each.summaries[entry.slot])
    return list(by_name.values())


def total_statistics(ledger: Ledger, classes: Sequence[str], per_class: bool) -> Statistics:
    first = ledger[0]
    width = (
        len(next(iter(first.summaries.values())).mean) if first.summaries else first.pools[0].packed["means"].shape[1]
    )
    total = statistics_of(summaries_by_class(ledger, classes), width, per_class)
    labels = {name: label for label, name in enumerate(classes)}
    for each in ledger:
        names = {entry.slot: entry.name for entry in each.update.entries}
        for pool in each.pools:
            total += pool.statistics.placed([labels[names[slot]] for slot in pool.slots], len(classes))
    return total


def _pack(each: Contribution) -> Arrays:
    arrays: Arrays = {}
    if summaries := list(each.summaries.values()):
        sizes = [(slot, s.count, s.independent, len(s.steps)) for slot, s in each.summaries.items()]
        arrays["sizes"] = np.array(sizes)
        arrays["means"] = np.stack([summary.mean for summary in summaries])
        arrays["levels"] = np.concatenate([summary.levels for summary in summaries])
        arrays["steps"] = np.concatenate([summary.steps for summary in summaries])
    for index, pool in enumerate(each.pools):
        arrays |= {f"pool{index}/{name}": array for name, array in (pool.packed | {"slots": pool.slots}).items()}
    return {f"{each.update.id}/{name}": array for name, array in arrays.items()}


def _unpack_summaries(arrays: Arrays) -> dict[int, ClassSummary]:
    summaries, start = {}, 0
    for (slot, count, independent, rows), mean in zip(arrays.get("sizes", ()), arrays.get("means", ())):
        own = slice(start, start + rows)
        summaries[int(slot)] = ClassSummary(
            int(count), int(independent), mean, arrays["levels"][own], arrays["steps"][own]
        )
        start += rows
    return summaries


def _by_prefix(arrays: Arrays) -> dict[str, Arrays]:
    groups: dict[str, Arrays] = {}
    for key, array in arrays.items():
        prefix, slash, name = key.partition("/")
        if slash:
            groups.setdefault(prefix, {})[name] = array
    return groups


def write_ledger(folder: Path, ledger: Ledger) -> None:
    """A model whose one update cannot be split needs no second copy of its statistics."""
    digests: Arrays = {}
    for each in [each for each in ledger if each.digests]:
        digests[f"{each.update.id}/digests"] = np.concatenate(list(each.digests.values()))
        digests[f"{each.update.id}/slots"] = np.repeat(list(each.digests), list(map(len, each.digests.values())))
    if digests:
        write_arrays(folder / layout.DIGESTS, digests)
    if any(each.summaries for each in ledger) or sum(len(each.pools) for each in ledger) > 1:
        write_arrays(folder / layout.UPDATES, {key: array for each in ledger for key, array in _pack(each).items()})


def read_digests(stage: Stage) -> Ledger:
    """The ledger without its statistics."""
    stored = _by_prefix(stage.arrays(layout.DIGESTS)) if stage.has(layout.DIGESTS) else {}
    ledger = []
    for update in stage.manifest.updates:
        by_slot = {}
        if photos := stored.get(update.id):
            by_slot = {entry.slot: photos["digests"][photos["slots"] == entry.slot] for entry in update.entries}
        ledger.append(Contribution(update, by_slot))
    return ledger


def read_ledger(stage: Stage) -> Ledger:
    ledger = read_digests(stage)
    if not stage.has(layout.UPDATES):
        is_whole = len(ledger) == 1 and stage.has(layout.STATISTICS)
        return [replace(ledger[0], pools=[_whole_pool(ledger[0], stage)])] if is_whole else ledger
    stored = _by_prefix(stage.arrays(layout.UPDATES))
    return [_unpack(each, stored[each.update.id]) for each in ledger]


def _unpack(each: Contribution, arrays: Arrays) -> Contribution:
    pools = [Pool(packed.pop("slots").tolist(), packed) for packed in _by_prefix(arrays).values()]
    return replace(each, summaries=_unpack_summaries(arrays), pools=pools)


def _whole_pool(only: Contribution, stage: Stage) -> Pool:
    slots = {entry.name: entry.slot for entry in only.update.entries}
    return Pool(
        [slots[name] for name in learned_classes([only], stage.manifest.classes)], stage.arrays(layout.STATISTICS)
    )
