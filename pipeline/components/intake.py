"""Deciding which of a user's photos are news to a model."""

from ... import GrowheadError
from ..artifacts.stages import Manifest
from ..console import listing, notice
from ..data.examples import Examples
from ..data.names import look_alikes
from .examples import batch_digests


def refuse_look_alikes(names: list[str], known: list[str]) -> None:
    if pairs := look_alikes(names, known):
        described = ", ".join(f"{name!r} and {twin!r}" for name, twin in pairs.items())
        raise GrowheadError(
            f"{described} differ only by case, spacing or Unicode form. If they are one class, use the second "
            "spelling. If they are two, pass --allow_similar_names."
        )


def without_copies(data: Examples) -> Examples:
    """A photo counts once for its class, however many times it was saved."""
    first = {key: index for index, key in reversed(list(enumerate(zip(data.labels, data.digests))))}
    if len(first) < len(data):
        notice(f"Left out {len(data) - len(first)} exact copies of other photos.")
    return data.select(sorted(first.values()))


def without_learned(data: Examples, manifest: Manifest) -> Examples:
    """Drops each class whose photos are exactly a batch that the model has learned."""
    owner = {digest: name for name, batches in zip(manifest.classes, manifest.batches) for digest in batches}
    learned = {name: owner[digest] for name, digest in batch_digests(data).items() if digest in owner}
    if same := [name for name, known in learned.items() if name == known]:
        notice(f"Already learned, and left as they are: {listing(same)}.")
    for name in (name for name in learned if name not in same):
        notice(f"The photos of {name!r} were already learned as {learned[name]!r}, and are left so.")
    return data.relabel([name for name in data.class_names if name not in learned])
