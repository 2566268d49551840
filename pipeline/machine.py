"""What can be known of the machine without starting Keras."""

import shutil
from functools import cache
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

import loky

MOST_THREADS = 32  # each holds a decoded photo and a network's activations
GPU_ADVICE = 'This machine has an NVIDIA driver. To use its GPU: pip install "tensorflow[and-cuda]"'


def cpu_fact(name: str) -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    facts = (line.partition(":") for line in lines)
    return next((value.strip() for key, _, value in facts if key.strip() == name), "")


@cache
def cores() -> int:
    """Those that this process may use, which in a container or under Slurm are not all of the machine's."""
    return min(loky.cpu_count(), MOST_THREADS)


def cpu_name() -> str:
    return f"{cores()} {'core' if cores() == 1 else 'cores'} of {cpu_fact('model name') or 'a CPU'}"


def has_nvidia_driver() -> bool:
    return shutil.which("nvidia-smi") is not None


def has_cuda_libraries() -> bool:
    """Without cuDNN, neither TensorFlow nor JAX can use a GPU, and there is no need to start them to ask."""
    from ctypes.util import find_library

    names = (distribution.name or "" for distribution in metadata.distributions())
    return any(name.startswith(("nvidia-cudnn", "nvidia_cudnn")) for name in names) or bool(find_library("cudnn"))


def has_keras() -> bool:
    return bool(find_spec("keras") and (find_spec("tensorflow") or find_spec("jax")))
