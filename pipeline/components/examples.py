"""The first component: reads and checks a task's images."""

import hashlib
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np

from ... import GrowheadError, __version__
from ...configs.settings import TERM_SETTINGS, Settings
from ..artifacts.files import digest_of, file_digest, files_in
from ..artifacts.stages import Stage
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


def _fingerprint(settings: Settings, examples: Examples, parent: Stage | None, hold_out: bool) -> str:
    """Leaves out what cannot affect the weights, so that runs which differ only there share them."""
    unused = settings.unused_weights if parent else set(TERM_SETTINGS)
    decisive = {name: value for name, value in asdict(settings).items() if name not in unused}
    if not parent and (local := Path(settings.backbone)).is_absolute():
        decisive["backbone"] = [file_digest(path) for path in (files_in(local) if local.is_dir() else [local])]
    data = list(examples.class_names), examples.labels.tolist(), _joined(examples.digests)
    lineage = parent.manifest.fingerprint if parent else settings.analytic
    return digest_of([__version__, decisive, data, lineage, hold_out])


def require_images(data: Examples) -> None:
    if empty := [name for name, count in zip(data.class_names, data.counts()) if not count]:
        raise GrowheadError(f"Empty class: {listing(empty)} has no readable image. Add some or remove the folder.")


def prepare(settings: Settings, data: Examples, parent: Stage | None, destination: Path, hold_out: bool) -> Task:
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
    return Task(settings, examples, parent, destination, _fingerprint(settings, examples, parent, hold_out))
