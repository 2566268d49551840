"""Add classes to an image classifier without its old training images."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"

# These libraries report to their makers unless told otherwise before they are imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"


class GrowheadError(ValueError):
    """A fault that the user can mend. The message names the cause."""


# Resolved on first use, so that `import growhead` costs nothing.
_HOMES = {
    "run": "pipeline.runner",
    "learn": "pipeline.learning",
    "rename": "pipeline.editing",
    "remove": "pipeline.editing",
    "rollback": "pipeline.editing",
    "load": "pipeline.model",
    "sweep": "pipeline.sweeps",
    "tune": "pipeline.tuning",
    "report": "pipeline.reports.report",
    "register_term": "configs.registry",
    "register_head": "configs.registry",
    "register_backbone": "configs.registry",
}

if TYPE_CHECKING:
    from .configs.registry import register_backbone, register_head, register_term
    from .pipeline.editing import remove, rename, rollback
    from .pipeline.learning import learn
    from .pipeline.model import load
    from .pipeline.reports.report import report
    from .pipeline.runner import run
    from .pipeline.sweeps import sweep
    from .pipeline.tuning import tune


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return ["GrowheadError", *_HOMES]
