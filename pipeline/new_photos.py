"""Which of a user's photos a model has not learned yet."""

import bisect
import hashlib
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from .console import counted, listing, notice
from .data.examples import Examples
from .data.sources import name_of
from .store.ledger import Ledger, keyed_digests
from .store.manifest import Entry

NEW = ""


def _batch_digest(sorted_digests: Iterable[bytes]) -> str:
    return hashlib.sha256(b"".join(sorted_digests)).hexdigest()[:24]


def _leading_batch(digests: Sequence[bytes], entry: Entry) -> int:
    """How many of these, from the first on, are one of the entry's batches; 0 if none."""
    seen: list[bytes] = []
    for count, digest in enumerate(digests, 1):
        place = bisect.bisect_left(seen, digest)
        if seen[place : place + 1] != [digest]:
            seen.insert(place, digest)
        if len(seen) > entry.photos:
            break
        if _batch_digest(seen) in entry.batches:
            return count
    return 0


def _modified(photos: Examples, index: int) -> float:
    name = name_of(photos.sources[index])
    return Path(name).stat().st_mtime if name and Path(name).exists() else 0


def _mark_batches(photos: Examples, ledger: Ledger, learned_as: np.ndarray) -> None:
    """An update from before digests of single photos knows only whole batches: a folder's oldest or first files."""
    entries = {entry.name: entry for each in ledger for entry in each.update.entries if entry.batches}
    owners = {batch: entry.name for entry in entries.values() for batch in entry.batches}
    digests = photos.content_digests
    for label, name in enumerate(photos.class_names) if entries else ():
        own = np.flatnonzero((photos.labels == label) & (learned_as == NEW)).tolist()
        if owner := owners.get(_batch_digest(sorted({digests[index] for index in own}))):
            learned_as[own] = owner
        elif name in entries and own:
            for order in (sorted(own, key=lambda index: _modified(photos, index)), own):
                while count := _leading_batch([digests[index] for index in order], entries[name]):
                    learned_as[order[:count]], order = name, order[count:]
            if (learned_as[own] == NEW).all() and len(own) > entries[name].photos / len(entries[name].batches):
                notice(
                    f"An earlier growhead learned {name!r} and kept no digests of single photos. "
                    "If some of those photos are here again, they count twice."
                )


def learned_as(photos: Examples, ledger: Ledger) -> np.ndarray:
    """For each photo, the class that the model has learned it as, or `NEW`."""
    by_key: dict[str, dict[int, str]] = {}
    for each in [each for each in ledger if each.digests]:
        for entry in each.update.entries:
            by_key.setdefault(each.update.key, {}).update(dict.fromkeys(each.digests[entry.slot].tolist(), entry.name))
    found = np.full(len(photos), NEW, object)
    for key, names in by_key.items():
        for index, digest in enumerate(keyed_digests(key, photos.pixel_digests).tolist()):
            found[index] = names.get(digest, found[index])
    _mark_batches(photos, ledger, found)
    return found


def without_learned(photos: Examples, ledger: Ledger) -> Examples:
    found = learned_as(photos, ledger)
    given = np.array(photos.class_names, object)[photos.labels]
    if same := int(np.sum(found == given)):
        notice(f"Left out {counted(same, 'photo')} that the model has already learned.")
    moved = (found != NEW) & (found != given)
    for name, learned in sorted(set(zip(given[moved], found[moved]))):
        count = int(np.sum((given == name) & (found == learned)))
        notice(
            f"Left out {counted(count, 'photo')} of {name!r}, already learned as {learned!r}. See `growhead relabel`."
        )
    return photos.where(found == NEW)


def without_copies(photos: Examples) -> Examples:
    """A picture counts once, however often it was saved. One that is in two classes counts in neither."""
    by_picture: dict[bytes, list[int]] = {}
    for index, digest in enumerate(photos.pixel_digests):
        by_picture.setdefault(digest, []).append(index)
    kept, copies = [], 0
    for indices in by_picture.values():
        labels = sorted(set(photos.labels[indices].tolist()))
        if len(labels) > 1 and not photos.multi_label:
            names = listing(name_of(photos.sources[index]) or f"image {index}" for index in indices)
            notice(f"Left out {names}: the same photo is in {listing(photos.class_names[label] for label in labels)}.")
        else:
            kept.append(indices[0])
            copies += len(indices) - 1
    if copies:
        notice(f"Left out {counted(copies, 'exact duplicate')} of other photos.")
    return photos.select(kept)
