"""Heads as flat dictionaries of arrays, for storing. A nested part's names begin with its own, as in `new/kernel`."""

from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from .extension import ExtendedHead
from .gate import GatedHead
from .linear import ClosedFormHead, Encoder, Head, LogitsHead
from .novelty import Detector

_TYPES: dict[str, Any] = {
    kind.__name__: kind for kind in (LogitsHead, ClosedFormHead, ExtendedHead, GatedHead, Encoder, Detector)
}


def to_arrays(part: Any, prefix: str = "") -> dict[str, Any]:
    arrays: dict[str, Any] = {f"{prefix}type": type(part).__name__}
    for field in fields(part):
        value = getattr(part, field.name)
        if is_dataclass(value):
            arrays |= to_arrays(value, f"{prefix}{field.name}/")
        elif value is not None:
            arrays[f"{prefix}{field.name}"] = value
    return arrays


def from_arrays(arrays: dict[str, np.ndarray], prefix: str = "") -> Head:
    kind = _TYPES[str(arrays[f"{prefix}type"])]
    values: dict[str, Any] = {}
    for field in fields(kind):
        name = f"{prefix}{field.name}"
        if f"{name}/type" in arrays:
            values[field.name] = from_arrays(arrays, f"{name}/")
        elif name in arrays:
            values[field.name] = arrays[name] if arrays[name].ndim else arrays[name].item()
    return kind(**values)
