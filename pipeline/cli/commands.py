"""The commands, their flags, and what each calls. The calls import their heavy modules late, so that help is quick."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from ...configs import commands as options
from ...configs.benchmark import Output
from ...configs.defaults import FINE_TUNED_NETWORK, FINE_TUNING, TASK_HEADS, TUNING_DEFAULTS, TUNING_PROTOCOL
from ...configs.flags import Groups
from . import benchmarking, editing, learning, using


@dataclass(frozen=True)
class Command:
    action: Callable[..., None]  # takes the flags, and then the arguments
    arguments: str
    summary: str
    groups: Groups = ()
    common: tuple[str, ...] = ()  # the flags that --help shows, if not all
    defaults: Mapping[str, Any] = field(default_factory=dict)  # where they differ from the groups' own
    other_defaults: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # by the case that they are for
    ignored_in_files: tuple[str, ...] = ()


_RUN_FLAGS = ("output_dir", "dataset", "tasks", "method", "backbone", "loss", "epochs", "seed", "class_order")

FOR_PHOTOS = {
    "learn": Command(
        learning.learn,
        "MODEL [PHOTOS]",
        "Create MODEL, or add to it, from PHOTOS/<class>/ or a CSV file.",
        (*options.LEARN_GROUPS, options.Printing),
        common=("quality", "test", "note", "dry_run", "force", "base_model", "json"),
        defaults={"method": "analytic", **FINE_TUNING},
        other_defaults={"With a --method that trains": FINE_TUNED_NETWORK, "With --task": TASK_HEADS},
    ),
    "predict": Command(
        using.predict, "MODEL PATH...", "Label images, and folders of them.", (options.Predicting, options.Rejecting)
    ),
    "evaluate": Command(
        using.evaluate,
        "MODEL PHOTOS",
        "Measure accuracy on PHOTOS/<class>/.",
        (options.Evaluating, options.Rejecting, options.Printing),
    ),
    "explain": Command(using.explain, "MODEL PHOTO...", "Draw where in each photo the answer comes from.", (Output,)),
    "info": Command(using.info, "MODEL", "Check a model and list its classes.", (options.Printing,)),
    "serve": Command(using.serve, "MODEL", "Answer over HTTP, and on a web page.", (options.Serving,)),
    "export": Command(
        using.export, "MODEL OUT", "Write a model that runs without growhead.", (options.Exporting, options.Rejecting)
    ),
}
FOR_CHANGES = {
    "history": Command(editing.history, "MODEL", "List the updates that a model holds.", (options.Printing,)),
    "undo": Command(editing.undo, "MODEL UPDATE", "Take back one update, without trace.", (options.Confirming,)),
    "relabel": Command(
        editing.relabel, "MODEL UPDATE OLD NEW", "Move one update's photos to another class.", (options.Naming,)
    ),
    "rename": Command(editing.rename, "MODEL OLD NEW", "Rename a class.", (options.Naming,)),
    "remove": Command(
        editing.remove, "MODEL CLASS...", "Remove classes, without trace.", (options.Confirming, options.Removing)
    ),
    "merge": Command(editing.merge, "OUT MODEL...", "Make one model from several.", (options.Naming,)),
    "rollback": Command(editing.rollback, "MODEL", "Step back one version."),
}
FOR_BENCHMARKS = {
    "run": Command(benchmarking.run, "", "Run a benchmark, or resume it.", options.RUN_GROUPS, common=_RUN_FLAGS),
    "sweep": Command(
        benchmarking.sweep,
        "",
        "Run several methods and seeds.",
        options.SWEEP_GROUPS,
        common=(*options.Sweeping.names(), *_RUN_FLAGS),
    ),
    "tune": Command(
        benchmarking.tune,
        "",
        "Choose loss weights by the paper's protocol.",
        options.TUNE_GROUPS,
        common=(*options.Tuning.names(), "seeds", *_RUN_FLAGS),
        defaults=TUNING_DEFAULTS,
        ignored_in_files=tuple(TUNING_PROTOCOL),
    ),
    "report": Command(
        benchmarking.report,
        "RUN_OR_MODEL...",
        "Write an HTML page on runs or, with --photos, on a model.",
        (Output, options.Reporting),
    ),
}
COMMANDS = FOR_PHOTOS | FOR_CHANGES | FOR_BENCHMARKS
