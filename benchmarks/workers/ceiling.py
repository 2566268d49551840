"""The machine's matrix-product ceiling."""

import timeit

from growhead.pipeline.networks import keras_files  # noqa: F401  (it starts Keras as growhead does)
from growhead.pipeline.networks.devices import hardware

# isort: split
import keras

side = 8192 if hardware().accelerated else 2048
for dtype in ("float32", "bfloat16"):
    a = keras.random.normal((side, side), dtype=dtype)
    seconds = min(timeit.repeat(lambda a=a: float(keras.ops.matmul(a, a)[0, 0]), number=1, repeat=8))
    print(f"{2 * side**3 / seconds / 1e9:.0f} GFLOP/s in {dtype}")
