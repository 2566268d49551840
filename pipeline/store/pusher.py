"""Making a stage: a draft folder, which is sealed and renamed into place only if nothing before that failed."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from ... import GrowheadError, __version__
from .. import cluster
from . import layout
from .files import DamagedError, discard, locked, seal, written_whole
from .manifest import Manifest
from .stages import Stage


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


def require_updatable(model: Path) -> None:
    if (model / layout.MANIFEST).exists():
        raise GrowheadError(f"{model} is one stage, which never changes. Make a new model with --start_from={model}")
    if model.is_dir() and not layout.is_ours(model):
        raise GrowheadError(f"{model} holds other files and no growhead model. MODEL comes first, then PHOTOS.")


@contextmanager
def updating(model: Path) -> Iterator[None]:
    """Holds a model's lock. It prunes first too, to finish what a killed command began."""
    require_updatable(model)
    with locked(model):
        prune(model)
        yield
        prune(model)


@contextmanager
def _trial(destination: Path) -> Iterator[None]:
    folder = layout.scratch_for(destination)
    folder.mkdir(parents=True)
    try:
        yield
    finally:
        shutil.rmtree(folder)


@contextmanager
def _draft(destination: Path) -> Iterator[None]:
    for leftover in layout.leftovers(destination.parent):
        discard(leftover)
    with written_whole(destination) as folder:
        folder.mkdir()
        yield
    layout.checkpoint_for(destination).unlink(missing_ok=True)


@contextmanager
def drafting(destination: Path, keep: bool = True) -> Iterator[Path]:
    """A folder beside `destination` to write the stage in. The caller holds the lock."""
    with cluster.held_by_chief(_draft(destination) if keep else _trial(destination)):
        folder = layout.scratch_for(destination)
        if cluster.anyone(not folder.is_dir()):
            raise GrowheadError(f"Some workers do not see {destination.parent}. Put it on storage that they all share.")
        yield folder


def push(folder: Path, manifest: Manifest) -> None:
    seal(folder, replace(manifest, created=now(), growhead=__version__).record())


@cluster.chief_only
def prune(model: Path) -> None:
    """Keeps a model's current version and, unless that erased photos, the one before."""
    versions = layout.numbered(model / layout.VERSIONS)
    kept = 2
    if len(versions) > 1:
        with suppress(DamagedError):  # which is for whoever opens it to report
            kept = 1 if Stage.open(versions[-1], check_files=False).manifest.erases else 2
    for old in [*versions[:-kept], *layout.leftovers(model / layout.VERSIONS)]:
        discard(old)
