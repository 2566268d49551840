"""Add classes to an image classifier without its old training images."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.3.0"

# These libraries report to their makers unless told otherwise before they are imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"


class GrowheadError(ValueError):
    """A fault that the user can mend. The message names the cause."""


if TYPE_CHECKING:
    from .configs.registry import register_backbone, register_head, register_term
    from .pipeline.api.benchmarks import report, run, sweep, tune
    from .pipeline.api.photos import history, learn, merge, relabel, remove, rename, rollback, undo
    from .pipeline.benchmark.tuning import Tuned
    from .pipeline.inference.explaining import Explanation
    from .pipeline.inference.predictor import Prediction
    from .pipeline.learners.review import Confusion
    from .pipeline.learning import LearnResult, Suspect
    from .pipeline.model import HistoryEntry, Model, load
    from .pipeline.reports.results import Results
    from .pipeline.server import serve
    from .pipeline.terms import Batch, FinishedTask, TrainingStep

# Imported on first use, so that `import growhead` costs nothing.
_MODULES = {
    "configs.registry": ("register_backbone", "register_head", "register_term"),
    "pipeline.api.benchmarks": ("report", "run", "sweep", "tune"),
    "pipeline.api.photos": ("history", "learn", "merge", "relabel", "remove", "rename", "rollback", "undo"),
    "pipeline.benchmark.tuning": ("Tuned",),
    "pipeline.inference.explaining": ("Explanation",),
    "pipeline.inference.predictor": ("Prediction",),
    "pipeline.learners.review": ("Confusion",),
    "pipeline.learning": ("LearnResult", "Suspect"),
    "pipeline.model": ("HistoryEntry", "Model", "load"),
    "pipeline.reports.results": ("Results",),
    "pipeline.server": ("serve",),
    "pipeline.terms": ("Batch", "FinishedTask", "TrainingStep"),
}

__all__ = [
    "Batch",
    "Confusion",
    "Explanation",
    "FinishedTask",
    "GrowheadError",
    "HistoryEntry",
    "LearnResult",
    "Model",
    "Prediction",
    "Results",
    "Suspect",
    "TrainingStep",
    "Tuned",
    "history",
    "learn",
    "load",
    "merge",
    "register_backbone",
    "register_head",
    "register_term",
    "relabel",
    "remove",
    "rename",
    "report",
    "rollback",
    "run",
    "serve",
    "sweep",
    "tune",
    "undo",
]


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
