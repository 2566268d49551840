"""Running a stage's network: on ONNX Runtime, which starts at once, or on Keras, which can use a GPU."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from ... import GrowheadError
from .. import machine
from ..store import layout
from ..store.manifest import Network

CHOICE_VARIABLE = "GROWHEAD_RUNTIME"
CPU_BATCH, GPU_BATCH_PIXELS, LARGEST_BATCH = 16, 1 << 23, 1024
_PIXELS_PER_CALL = 1 << 15  # few enough for a core's cache


class Runtime(Protocol):
    @property
    def network(self) -> Network: ...

    @property
    def batch_size(self) -> int:
        """The most images to pass at once."""

    def __call__(self, pixels: np.ndarray) -> list[np.ndarray]:
        """Each output of the network, for images of its size in bytes."""


class OnnxRuntime:
    """Each core takes its own images, which beats sharing out every layer. With no thread kept, it can fork."""

    def __init__(self, network: Network, content: bytes, images_per_call: int) -> None:
        import onnxruntime

        onnxruntime.disable_telemetry_events()  # in case it was imported before growhead
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 3
        options.intra_op_num_threads = 1
        usable = set(onnxruntime.get_available_providers())
        providers = [name for name in ("CUDAExecutionProvider", "CPUExecutionProvider") if name in usable]
        self.network = network
        self._session = onnxruntime.InferenceSession(content, options, providers)
        on_gpu = "CUDAExecutionProvider" in self._session.get_providers()
        takes_batches = self._session.get_inputs()[0].shape[0] != 1
        self._images_per_call = 64 if on_gpu and takes_batches else images_per_call
        self.batch_size = min(16 * self._images_per_call * machine.cores(), LARGEST_BATCH)

    def _run(self, pixels: np.ndarray) -> list[np.ndarray]:
        return self._session.run(None, {"images": pixels})

    def __call__(self, pixels: np.ndarray) -> list[np.ndarray]:
        pieces = np.split(pixels, range(self._images_per_call, len(pixels), self._images_per_call))
        if len(pieces) == 1:
            return self._run(pixels)
        with ThreadPoolExecutor(machine.cores()) as pool:
            return [np.concatenate(output) for output in zip(*pool.map(self._run, pieces))]


class KerasRuntime:
    def __init__(self, network: Network, model: Any) -> None:
        from .devices import hardware

        self.network = network
        self._model, self._process, self._lock = model, os.getpid(), threading.Lock()
        on_gpu = min(GPU_BATCH_PIXELS // network.image_size**2, LARGEST_BATCH)
        self.batch_size = max(on_gpu, CPU_BATCH) if hardware().accelerated else CPU_BATCH

    def __call__(self, pixels: np.ndarray) -> list[np.ndarray]:
        import keras

        from .keras_files import padded_call

        if os.getpid() != self._process:
            raise GrowheadError("This model runs on Keras, which hangs after a fork. Start processes with 'spawn'.")
        size = CPU_BATCH if len(pixels) <= CPU_BATCH else self.batch_size
        with self._lock:
            return keras.tree.flatten(padded_call(self._model.predict_on_batch, pixels.astype("float32"), size))


def load_as_keras(folder: Path, network: Network) -> Any:
    """None for a network that exists only as someone else's ONNX graph."""
    from .keras_files import load_keras

    # isort: split
    import keras
    import onnx

    from ...models.backbones.transformer import VisionTransformer
    from ...models.ops.keras_graph import KERAS

    onnx_file, keras_file = (folder / name for name in layout.network_files(network.name))
    if keras_file.exists():
        return load_keras(keras_file)
    transformer = VisionTransformer.from_onnx(onnx.load(onnx_file))
    if transformer is None:
        return None
    images = keras.Input((network.image_size, network.image_size, 3), name="images")
    return keras.Model(images, transformer(images, KERAS), name=network.name)


def _prefers_keras() -> bool:
    choice = os.environ.get(CHOICE_VARIABLE, "")
    if choice not in ("", "onnx", "keras"):
        raise GrowheadError(f"{CHOICE_VARIABLE}: expected onnx or keras, received {choice!r}.")
    if choice:
        return choice == "keras"
    if not (machine.has_nvidia_driver() and machine.has_cuda_libraries() and machine.has_keras()):
        return False
    from . import keras_files  # noqa: F401  (it starts Keras quietly)
    from .devices import hardware

    return hardware().accelerated


def open_runtime(folder: Path, network: Network) -> Runtime:
    """The choice depends on the machine alone, so that an image's features never depend on the job."""
    onnx_file, keras_file = (folder / name for name in layout.network_files(network.name))
    if not onnx_file.exists() or _prefers_keras():
        model = load_as_keras(folder, network)
        if model is not None:
            return KerasRuntime(network, model)
    # Someone else's graph may take one scale from a whole batch, so it gets one image at a time.
    images_per_call = int(np.clip(_PIXELS_PER_CALL // network.image_size**2, 1, 8)) if keras_file.exists() else 1
    return OnnxRuntime(network, onnx_file.read_bytes(), images_per_call)


def tap_widths(runtime: Runtime) -> list[int]:
    size = runtime.network.image_size
    return [output.shape[1] for output in runtime(np.zeros((1, size, size, 3), np.uint8))]
