"""A stage: an immutable folder with all that the next task needs, and no training image."""

import os
import shlex
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from ... import GrowheadError
from ..cluster import chief_only
from . import layout, migrations
from .files import DamagedError, copy_file, files_in, read_arrays, read_sealed, write_arrays
from .manifest import Manifest


@dataclass(frozen=True)
class Stage:
    path: Path
    manifest: Manifest
    arrays: migrations.ReadArrays  # reads one of its .npz files

    @classmethod
    def open(cls, path: Path, check_files: bool = True) -> Self:
        record, arrays = migrations.migrate(read_sealed(path, check_files), lambda name: read_arrays(path / name))
        return cls(path, Manifest.from_record(record), arrays)

    def has(self, name: str) -> bool:
        return (self.path / name).exists()

    @property
    def stored_bytes(self) -> int:
        return sum(path.stat().st_size for path in files_in(self.path))

    def needed_bytes(self) -> int:
        """With one copy of each network."""
        files = [path for path in self.path.iterdir() if path.suffix in (".keras", ".npz", ".onnx")]
        copies = [path for path in files if path.suffix == ".onnx" and path.with_suffix(".keras") in files]
        return sum(path.stat().st_size for path in files if path not in copies)

    @chief_only
    def carry(self, folder: Path, *names: str) -> None:
        """Puts those of the named files that it has into the next stage's folder."""
        for name in filter(self.has, names):
            # A run's stages share files. A model's versions do not, so damage to one spares the other.
            if folder.parent.name == layout.STAGES:
                with suppress(OSError):
                    os.link(self.path / name, folder / name)
            if not (folder / name).exists():
                copy_file(self.path / name, folder / name)

    def carry_networks(self, folder: Path) -> None:
        for network in self.manifest.networks:
            self.carry(folder, *layout.network_files(network.name))

    def carry_all(self, folder: Path) -> None:
        """Every file but the manifest, in the current format."""
        for path in sorted(self.path.iterdir()):
            if path.is_dir():
                shutil.copytree(path, folder / path.name)
            elif path.name in (layout.HEAD, layout.STATISTICS):
                write_arrays(folder / path.name, self.arrays(path.name))
            elif path.name != layout.MANIFEST:
                self.carry(folder, path.name)


def current_stage(model: Path) -> Stage:
    """The newest version of a model folder, a run or a stage, checked against its digests."""
    versions = layout.versions(model)
    if not versions:
        if (model / layout.SHED).exists():
            raise GrowheadError(f"{model} has shed its weights. Repeat the run in a new folder, with --noshed_weights.")
        cause = "holds no growhead model" if model.exists() else "does not exist"
        raise GrowheadError(f"{model} {cause}. `growhead learn` and `growhead run` make models.")
    try:
        return Stage.open(versions[-1])
    except DamagedError as error:
        if not versions[-1].exists():  # a writer has just replaced it
            return current_stage(model)
        mend = f", or step back with: growhead rollback {shlex.quote(str(model))}" if len(versions) > 1 else "."
        raise DamagedError(f"{error} Restore it from a backup{mend}") from None
