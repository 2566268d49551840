"""`--features`: where a closed-form head reads the network."""

import re
from typing import NamedTuple

from .. import GrowheadError

PATCHES = "patches"


class Tap(NamedTuple):
    layer: str  # or PATCHES, for filters fitted to the first task's pixels
    width: int  # of a random ReLU layer before pooling; 0 for none
    grid: int  # cells along each side


def parse_taps(text: str) -> list[Tap]:
    """`patches:400@3,conv5_out@2` is two taps, each as LAYER[:WIDTH][@GRID]."""
    taps = []
    for part in text.split(",") if text.strip() else ():
        match = re.fullmatch(r"\s*([^:@\s]+)(?::([1-9]\d{0,4}))?(?:@([1-9]\d?))?\s*", part)
        if not match or (match[1] == PATCHES and not match[2]):
            raise GrowheadError(
                f"--features: expected LAYER[:WIDTH][@GRID], such as conv5_out@2 or patches:400@3; received {part!r}."
            )
        taps.append(Tap(match[1], int(match[2] or 0), int(match[3] or 1)))
    return taps


def fits_patches(text: str) -> bool:
    return any(tap.layer == PATCHES for tap in parse_taps(text))
