"""`learn`: one task at a time, on a user's own photos."""

import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from .. import GrowheadError
from ..configs import flags
from ..configs.commands import FINE_TUNING, Learning
from ..configs.options import differences
from ..configs.settings import Settings
from .artifacts import layout
from .artifacts.files import locked
from .artifacts.stages import Stage, current_stage
from .components import guard, intake, pusher
from .components.evaluator import known_photos
from .components.examples import require_images
from .components.resolving import resolve
from .components.scoring import open_scorer
from .components.types import Candidate, Workspace
from .console import listing
from .data.examples import Examples
from .data.inputs import as_examples
from .stage import learn_task

# What is stored means nothing under other values of these.
FIXED = ("backbone", "image_size", "normalization", "head", "projection_width")


@dataclass(frozen=True)
class Update:
    classes: list[str]
    photos: dict[str, int] = field(default_factory=dict)  # learned now, by class; empty if nothing changed
    added: list[str] = field(default_factory=list)
    held_out: dict[str, float] = field(default_factory=dict)  # accuracy on new photos kept from the fit
    test_before: dict[str, float] = field(default_factory=dict)  # empty if forgetting was not measured
    test_after: dict[str, float] = field(default_factory=dict)


def _first_settings(given: dict[str, Any]) -> Settings:
    asked = Settings.pick({"method": "analytic"} | given)
    defaults = {} if asked.analytic else dict(FINE_TUNING)
    if "backbone" in given:
        defaults.pop("image_size", None)
    return resolve(Settings.pick(defaults | {"method": asked.method} | given))


def _later_settings(stored: Settings, given: dict[str, Any]) -> Settings:
    settings = Settings.pick(asdict(stored) | given)
    settings.check_names()
    if settings.backbone != stored.backbone or not settings.image_size:  # perhaps the same, said another way
        settings = resolve(settings)
    fixed = [*FIXED, "method"] if stored.analytic != settings.analytic else FIXED
    if changes := differences(asdict(stored), {name: getattr(settings, name) for name in fixed}):
        raise GrowheadError(f"An existing model cannot change this: {changes}. Leave it out, or start a new model.")
    return settings


def _parent(model: Path, start_from: str) -> Stage | None:
    if layout.history(model) or (model / layout.SHED).exists():
        return current_stage(model)
    return current_stage(Path(start_from).expanduser()) if start_from else None


def _news(data: Examples, settings: Settings, parent: Stage | None, options: Learning) -> Examples:
    known = parent.manifest.classes if parent else []
    if not options.allow_similar_names:
        intake.refuse_look_alikes(list(data.class_names), known)
    data = data.readable(settings.image_size)
    require_images(data)
    data = intake.without_copies(data)
    fresh = intake.without_learned(data, parent.manifest) if parent else data
    if settings.method != "joint" or not len(fresh):
        return fresh
    if missing := [name for name in known if name not in data.class_names]:
        raise GrowheadError(f"--method=joint trains on every class's photos, and {listing(missing)} have none here.")
    return data


def _update(
    model: Path, data: Examples, test: Examples | None, settings: Settings, parent: Stage | None, options: Learning
) -> Update:
    known = parent.manifest.classes if parent else []
    data = _news(data, settings, parent, options)
    if not len(data):
        return Update(known)
    added = [name for name in data.class_names if name not in known]
    test = known_photos(test, known + added, settings.image_size) if test is not None else None
    workspace = Workspace(hold_out=True)

    def evaluate(candidate: Candidate) -> dict[str, Any]:
        if test is None:
            return {}
        before = open_scorer(parent, workspace) if parent else None
        comparison = guard.compare(before, candidate.scores, test, len(known))
        guard.refuse_harm(comparison, test, options)
        return {"test_before": comparison.before, "test_after": comparison.after}

    stage = learn_task(settings, data, parent, layout.next_version(model), workspace, evaluate)
    pusher.prune(model)
    photos = dict(zip(data.class_names, data.counts().tolist()))
    return Update(stage.manifest.classes, photos, added, **stage.manifest.evaluation)


def learn(
    model: str | os.PathLike[str],
    photos: Any,
    *,
    test: Any = None,
    class_names: Sequence[str] | None = None,
    **options: Any,
) -> Update:
    """`growhead learn`: creates `model` or adds to it. Other keywords are the command's flags.

    `photos` and `test` are folders of class folders, `(images, labels)` pairs or `tf.data.Dataset`s.
    """
    path, given = Path(model).expanduser(), flags.gather(options, Learning, Settings)
    learning = Learning.pick(given)
    Settings.pick(given)  # bad flags are refused before any work
    pusher.require_updatable(path)
    data = as_examples(photos, class_names)
    test = test if test is not None else learning.test or None
    test_data = as_examples(test, class_names) if test is not None else None
    with locked(path):
        parent = _parent(path, learning.start_from)
        settings = _later_settings(parent.manifest.settings, given) if parent else _first_settings(given)
        return _update(path, data, test_data, settings, parent, learning)
