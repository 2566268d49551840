"""Starting Keras without TensorFlow's notices, or saying what to install."""

import logging
import os
import platform
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

import platformdirs

from .. import GrowheadError

_STANDARD_ERROR = 2
_SETTINGS = {"KERAS_HOME": [".keras"], "MPLCONFIGDIR": [".config/matplotlib", ".matplotlib"]}
_one_silence_at_a_time = threading.RLock()


def require_packages(purpose: str, *packages: str) -> None:
    """The small install leaves these out."""
    missing = [package for package in packages if not find_spec(package)]
    if missing:
        raise GrowheadError(
            f"{purpose} needs {' and '.join(missing)}, which the small install leaves out. "
            "Install all of growhead: pip install . in its checkout."
        )


@contextmanager
def silenced() -> Iterator[None]:
    """Drops standard error at the descriptor: TensorFlow's C++ writes there before reading any setting."""
    with _one_silence_at_a_time:
        sys.stderr.flush()
        original = os.dup(_STANDARD_ERROR)
        with Path(os.devnull).open("w") as nowhere:
            os.dup2(nowhere.fileno(), _STANDARD_ERROR)
        try:
            yield
        finally:
            sys.stderr.flush()
            os.dup2(original, _STANDARD_ERROR)
            os.close(original)


@contextmanager
def _files_in_our_cache() -> Iterator[None]:
    """Keras, and the Matplotlib that it imports, write into a home folder unless the user has settings there."""
    has_none = [name for name, places in _SETTINGS.items() if not any((Path.home() / each).exists() for each in places)]
    moved = [name for name in has_none if name not in os.environ]
    for name in moved:
        os.environ[name] = str(platformdirs.user_cache_path("growhead") / name.lower())
    try:
        yield
    finally:
        for name in moved:
            del os.environ[name]


def start_keras(purpose: str = "This") -> str:
    """Returns the backend's name."""
    if "keras" not in sys.modules:
        require_packages(purpose, "keras", "jax" if find_spec("jax") else "tensorflow")
        _import_keras()
    import keras

    return keras.backend.backend()


def _import_keras() -> None:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    # Several runs may share a GPU, so none takes all its memory.
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    if platform.machine() in ("x86_64", "AMD64"):  # TensorFlow leaves it off on some CPUs where it gains
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
    if not find_spec("tensorflow"):
        os.environ.setdefault("KERAS_BACKEND", "jax")
    with silenced(), _files_in_our_cache():
        import keras

        if find_spec("tensorflow"):  # on JAX too, where TensorBoard or KerasHub would start it loudly
            import tensorflow as tf
        if keras.backend.backend() == "tensorflow":
            tf.config.list_physical_devices()
    for name in ("tensorflow", "absl"):
        logging.getLogger(name).setLevel(logging.ERROR)
