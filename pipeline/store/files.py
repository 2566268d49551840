"""Writes that a kill or a full disk cannot leave half done, and folders that prove they are whole."""

import hashlib
import json
import os
import shutil
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

import filelock
import numpy as np

from ... import GrowheadError
from ..cluster import chief_only, held_by_chief
from ..console import FULL_DISK, notice
from . import layout


class DamagedError(GrowheadError):
    """A stored file is missing or has changed."""


def digest_of(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def files_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_file())


def _flush(path: Path) -> None:
    if path.is_dir() and os.name == "nt":
        return
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _erase(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


@chief_only
def discard(path: Path) -> None:
    """Renames first, so that a kill leaves all of a folder or none of it under its name."""
    if path.exists():
        _erase(layout.scratch_for(path))
        _erase(path.rename(layout.scratch_for(path)))


@contextmanager
def full_disk_as_os_error(path: Path) -> Iterator[None]:
    """TensorFlow and HDF5 report a full disk in types of their own, one of which also means a full device."""
    try:
        yield
    except Exception as error:
        for code in FULL_DISK:
            if os.strerror(code) in str(error):
                raise OSError(code, os.strerror(code), str(path)) from error
        raise


@contextmanager
def written_whole(path: Path) -> Iterator[Path]:
    """Yields a place beside `path` for a file or folder, which becomes `path` if all goes well."""
    scratch = layout.scratch_for(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    _erase(scratch)
    try:
        with full_disk_as_os_error(path):
            yield scratch
        for written in [*scratch.rglob("*"), scratch]:
            _flush(written)
        scratch.replace(path)
        _flush(path.parent)
    finally:
        _erase(scratch)


@chief_only
def write_text(path: Path, text: str) -> None:
    with written_whole(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


@chief_only
def write_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    path.touch(0o600 if layout.is_private(path.name) else 0o666)
    with path.open("wb") as file:
        np.savez(file, allow_pickle=False, **arrays)


@chief_only
def write_bytes(path: Path, content: bytes) -> None:
    path.write_bytes(content)


@chief_only
def copy_file(source: Path, destination: Path) -> None:
    destination.touch(0o600 if layout.is_private(destination.name) else 0o666)
    shutil.copyfile(source, destination)


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    try:
        with np.load(path, allow_pickle=False) as archive:
            return dict(archive)
    except (zipfile.BadZipFile, ValueError, EOFError, TypeError) as error:
        raise DamagedError(f"{path} is not a whole .npz file of plain arrays ({error}).") from None


@chief_only
def seal(folder: Path, record: Mapping[str, Any]) -> None:
    """Writes the manifest: the record, a digest of each file, and a digest of itself."""
    files = {path.relative_to(folder).as_posix(): file_digest(path) for path in files_in(folder)}
    body = {"format": layout.FORMAT, **record, "files": files}
    (folder / layout.MANIFEST).write_text(json.dumps(body | {"checksum": digest_of(body)}, indent=1), "utf-8")


def read_sealed(folder: Path, check_files: bool = True) -> dict[str, Any]:
    path = folder / layout.MANIFEST
    try:
        body = json.loads(path.read_bytes())
        if body["format"] > layout.FORMAT:
            raise GrowheadError(
                f"{folder} is in format {body['format']}, newer than this growhead's {layout.FORMAT}. "
                "Upgrade growhead to open it."
            )
        whole = body.pop("checksum") == digest_of(body)
    except (FileNotFoundError, json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError):
        whole = False
    if not whole:
        raise DamagedError(f"{path} is damaged or missing.")
    if check_files:
        for name, digest in body["files"].items():
            _check_file(folder / name, digest)
    return body


def _check_file(path: Path, digest: str) -> None:
    if path.is_file() and layout.is_private(path.name) and not os.access(path, os.R_OK):
        return  # another user may still predict
    if not path.is_file() or file_digest(path) != digest:
        raise DamagedError(f"{path} is damaged or missing.")


def locked(folder: Path) -> AbstractContextManager[None]:
    """One writer at a time. The system releases the lock of a killed process."""
    return held_by_chief(_locked(folder))


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    if folder.exists() and not folder.is_dir():
        raise GrowheadError(f"Expected a folder, but {folder} is a file.")
    folder.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(folder / layout.LOCK)
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        notice(f"Waiting for another growhead command to finish with {folder}.")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()
