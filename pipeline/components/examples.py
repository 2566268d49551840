"""The first component: reads and checks a task's images."""

import hashlib
from collections.abc import Collection, Sequence
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from ... import GrowheadError, __version__
from ...configs.settings import LATER_SETTINGS, Settings
from .. import cluster
from ..artifacts.files import digest_of, file_digest, files_in
from ..artifacts.stages import Stage, TaskHead
from ..console import listing
from ..data.examples import Examples
from .types import Task


def _by_class(examples: Examples) -> dict[str, set[bytes]]:
    found: dict[str, set[bytes]] = {}
    for label, digest in zip(examples.labels, examples.digests):
        found.setdefault(examples.class_names[label], set()).add(digest)
    return found


def batch_digests(examples: Examples) -> dict[str, str]:
    """One digest for all of a class's images: it knows the batch again, but no single photo."""
    return {name: _joined(sorted(digests))[:24] for name, digests in _by_class(examples).items()}


def _joined(digests: Sequence[bytes]) -> str:
    return hashlib.sha256(b"".join(digests)).hexdigest()


def source_digests(spec: str) -> list[str] | str:
    """A local model counts by its content, wherever it lies."""
    local = Path(spec)
    return (
        [file_digest(path) for path in (files_in(local) if local.is_dir() else [local])]
        if local.is_absolute()
        else spec
    )


def _fingerprint(
    settings: Settings, unused: Collection[str], examples: Examples, parent: Stage | None, hold_out: bool
) -> str:
    """Leaves out `unused` settings, so that runs which differ only there share their weights."""
    decisive = {name: value for name, value in asdict(settings).items() if name not in unused}
    if not parent:
        decisive["backbone"] = source_digests(settings.backbone)
    labels = examples.labels if examples.targets is None else np.packbits(examples.targets)
    data = list(examples.class_names), _joined([labels.tobytes(), *examples.digests])
    return digest_of([__version__, decisive, data, parent.manifest.fingerprint if parent else None, hold_out])


def heads_after(settings: Settings, parent: Stage | None, name: str, size: int, multi_label: bool) -> list[TaskHead]:
    earlier = [head for head, _ in parent.manifest.heads] if parent else []
    return [*earlier, TaskHead(name, size, multi_label)] if settings.task_heads else []


def require_images(data: Examples) -> None:
    if empty := [name for name, count in zip(data.class_names, data.counts()) if not count]:
        raise GrowheadError(f"Empty class: {listing(empty)} has no readable image. Add some or remove the folder.")


def prepare(
    settings: Settings, data: Examples, parent: Stage | None, destination: Path, hold_out: bool, name: str
) -> Task:
    listed = settings, list(data.class_names), data.labels.tobytes()
    cluster.require_same(listed, "The workers were given different flags or images. Start them all with one command.")
    data = data.readable(settings.image_size)
    require_images(data)
    small = [name for name, digests in _by_class(data).items() if len(digests) < settings.min_photos]
    if settings.analytic and small:
        raise GrowheadError(
            f"{listing(small)}: fewer than {settings.min_photos} distinct photos. The model stores each class's "
            "mean, which would then stand for a photo. Add photos, or accept that with a lower --min_photos."
        )
    examples = data.relabel(list(dict.fromkeys([*(parent.manifest.classes if parent else []), *data.class_names])))
    # In order of content, so that neither file names nor the data's source affect the result.
    examples = examples.select(np.lexsort((np.array(examples.digests, "S32"), examples.labels)))
    whole = _fingerprint(settings, settings.unused_weights, examples, parent, hold_out)
    first = replace(settings, epochs=settings.adapt_epochs or settings.epochs, adapt_epochs=0)
    training = whole if parent else _fingerprint(first, LATER_SETTINGS, examples, None, hold_out)
    added = len(examples.class_names) - (len(parent.manifest.classes) if parent else 0)
    heads = heads_after(settings, parent, name, added, examples.targets is not None)
    return Task(settings, examples, parent, destination, whole, training, heads)
