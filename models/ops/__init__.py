"""One formula, three uses: computed in NumPy, or laid out as a Keras or an ONNX graph.

A formula takes an `ops` argument, and calls only what all three have. The names are NumPy's, plus `dense`,
`softmax`, `sigmoid` and `cast`. The two graphs also have `layer_norm`, `gelu` and `int8_dense`.
"""

from typing import Any

import numpy as np
from scipy import special

Ops = Any
Tensor = Any


class _NumPyOps:
    sigmoid = staticmethod(special.expit)
    softmax = staticmethod(special.softmax)

    def __getattr__(self, name: str) -> Any:
        return getattr(np, name)

    def cast(self, x: np.ndarray, dtype: str) -> np.ndarray:
        return x.astype(dtype)

    def dense(self, x: np.ndarray, kernel: np.ndarray, bias: np.ndarray | float = 0.0) -> np.ndarray:
        return x @ kernel + bias


NUMPY: Ops = _NumPyOps()
