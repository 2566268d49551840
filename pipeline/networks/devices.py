"""What the machine offers, and the arithmetic that suits it."""

import os
from dataclasses import dataclass
from functools import cache

import keras

from ... import GrowheadError
from ..machine import cpu_fact, cpu_name


@dataclass(frozen=True)
class Hardware:
    backend: str
    accelerated: bool
    name: str
    fastest_precision: str

    def precision(self, requested: str) -> str:
        return self.fastest_precision if requested == "auto" else requested


def _gpu(backend: str, name: str, compute_capability: float) -> Hardware:
    # Tensor cores came with capability 7.0 (a T4 is 7.5), and bfloat16 with 8.0.
    if compute_capability >= 8:
        return Hardware(backend, True, name, "bfloat16")
    return Hardware(backend, True, name, "float16" if compute_capability >= 7 else "float32")


def one_dnn_is_off() -> bool:
    return os.environ.get("TF_ENABLE_ONEDNN_OPTS") in ("0", "false")


def _cpu(backend: str) -> Hardware:
    # Only oneDNN has bfloat16 kernels.
    bfloat16 = backend == "tensorflow" and not one_dnn_is_off() and "avx512_bf16" in cpu_fact("flags").split()
    return Hardware(backend, False, cpu_name(), "bfloat16" if bfloat16 else "float32")


@cache
def hardware() -> Hardware:
    backend = keras.backend.backend()
    if backend == "tensorflow":
        import tensorflow as tf

        if not (gpus := tf.config.get_visible_devices("GPU")):
            return _cpu(backend)
        details = tf.config.experimental.get_device_details(gpus[0])
        name = f"{len(gpus)} x {details.get('device_name', 'GPU')}"
        return _gpu(backend, name, details.get("compute_capability", (0,))[0])
    if backend == "jax":
        import jax

        device = jax.devices()[0]
        if device.platform == "cpu":
            return _cpu(backend)
        name = f"{jax.local_device_count()} x {device.device_kind}"
        return _gpu(backend, name, float(getattr(device, "compute_capability", 8)))
    raise GrowheadError(f"KERAS_BACKEND: expected tensorflow or jax, received {backend}.")
