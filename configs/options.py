"""Dataclasses whose fields are checked on creation and double as flags."""

import difflib
import math
import numbers
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Self

from .. import GrowheadError

_ACCEPTED_TYPES: dict[type, Any] = {int: numbers.Integral, float: numbers.Real, tuple: (list, tuple)}


def option(default: Any, help: str, *, choices: tuple[str, ...] = (), least: float = 0, most: float = math.inf) -> Any:
    """A field of the default's type. A tuple is a flag that may be repeated."""
    return field(default=default, metadata={"help": help, "choices": choices, "range": (least, most)})


def suggest(word: str, known: Iterable[str], prefix: str = "") -> str:
    close = difflib.get_close_matches(word, list(known), n=1)
    return f" Did you mean {prefix}{close[0]}?" if close else ""


def checked(
    name: str, value: Any, kind: type, choices: tuple[str, ...] = (), least: float = 0, most: float = math.inf
) -> Any:
    """The value of the flag `name` as a `kind`, or an error that names the flag."""
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if not isinstance(value, _ACCEPTED_TYPES.get(kind, kind)):
        raise GrowheadError(f"--{name}: expected {kind.__name__}, received {value!r}.")
    value = kind(value)
    if choices and value not in choices:
        raise GrowheadError(f"--{name}: expected one of {', '.join(choices)}; received {value!r}.")
    if kind in (int, float) and not (least <= value <= most and math.isfinite(value)):
        bounds = f"at least {least:g}" if most == math.inf else f"{least:g} to {most:g}"
        raise GrowheadError(f"--{name}: expected {bounds}, received {value}.")
    return value


@dataclass(frozen=True)
class Options:
    """A group of flags. The first line of a group's docstring is its heading in `--helpfull`."""

    def __post_init__(self) -> None:
        for flag in fields(self):
            given = getattr(self, flag.name)
            value = checked(flag.name, given, type(flag.default), flag.metadata["choices"], *flag.metadata["range"])
            object.__setattr__(self, flag.name, value)

    @classmethod
    def names(cls) -> list[str]:
        return [flag.name for flag in fields(cls)]

    @classmethod
    def pick(cls, values: Mapping[str, Any]) -> Self:
        """Built from those of `values` that are its own."""
        return cls(**{name: values[name] for name in cls.names() if name in values})


def differences(before: Mapping[str, Any], after: Mapping[str, Any]) -> str:
    """Names what `after` changes; empty if nothing."""
    changed = [name for name in after if before.get(name) != after[name]]
    return "; ".join(f"--{name} was {before.get(name)}, now {after[name]}" for name in changed)
