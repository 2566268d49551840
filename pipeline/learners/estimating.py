"""Saying how long a task's features will take, before they do."""

import time

from ...configs.defaults import QUALITIES
from ..console import notice
from ..machine import cores
from ..networks.features import FeatureCache, extract
from ..networks.runtimes import Runtime
from ..task import Task

LONG_SECONDS = 20
FEWEST_PHOTOS = 150
FAST_SPEED = 4.0  # times that of best; see docs/performance.md


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(round(seconds / 5) * 5, 5)} seconds"
    return f"{seconds / 60:.0f} minutes" if seconds < 5400 else f"{seconds / 3600:.1f} hours"


def announce_duration(task: Task, backbone: Runtime, cache: FeatureCache) -> None:
    """It times a few of the photos, whose features are kept."""
    examples, probe = task.examples, 2 * cores()
    if len(examples) < max(FEWEST_PHOTOS, 2 * probe):
        return
    extract(backbone, examples.select(range(probe // 2)), cache)  # the first call also allocates
    began = time.monotonic()
    extract(backbone, examples.select(range(probe, 2 * probe)), cache)
    seconds = (time.monotonic() - began) / probe * len(examples)
    if seconds < LONG_SECONDS:
        return
    text = f"Learning {len(examples)} photos will take about {_duration(seconds)}."
    if task.settings.network.backbone == QUALITIES["best"].backbone:
        fast = _duration(seconds / FAST_SPEED)
        text += f" A new model with --quality=fast would take about {fast}, and make more mistakes."
    notice(text)
