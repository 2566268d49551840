"""`learn`: one task at a time, on a user's own photos."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from .. import GrowheadError
from ..configs import compatibility
from ..configs.commands import Learning, Naming
from ..configs.flags import Given
from ..configs.settings import FIRST_HEAD, Settings
from . import cluster, guard, intake, new_photos
from .console import listing, notice
from .data import reading
from .data.examples import Examples
from .data.inputs import as_examples, is_path
from .data.name_files import read_class_names
from .data.names import qualified, refuse_look_alikes, tidy
from .data.pixel_range import WHITE_LEVELS
from .data.sources import Decoded, name_of
from .data.splits import SplitsError
from .evaluator import TestSet
from .learners import choose_learner
from .learners.protocol import Learner
from .learners.review import Confusion, Review
from .networks.features import FeatureCache
from .resolving import first_settings, later_settings
from .stage import import_base, learn_task
from .store import layout, pusher
from .store.files import discard
from .store.ledger import read_digests
from .store.manifest import Manifest, PixelFormat
from .store.stages import Stage, current_stage
from .task import Task

CACHE_MEGABYTES = 64  # for photos that are scored both before and after the update


@dataclass(frozen=True)
class Suspect:
    """A photo that may be in the wrong class."""

    path: str | None  # None for an array
    label: str
    likely: str
    index: int  # among the photos as they were given


@dataclass(frozen=True)
class LearnResult:
    """What `learn` did and found. Accuracies are fractions, by class."""

    classes: list[str]
    update: str | None = None  # its id; None if nothing was learned
    photos: dict[str, int] = field(default_factory=dict)  # learned now
    added: list[str] = field(default_factory=list)  # the new classes
    waiting: dict[str, int] = field(default_factory=dict)  # new photos that are too few to learn yet
    held_out: dict[str, float | None] = field(default_factory=dict)  # None where too few photos are independent
    suspects: list[Suspect] = field(default_factory=list)  # the likeliest mistake first
    confusions: list[Confusion] = field(default_factory=list)
    test_before: dict[str, float] = field(default_factory=dict)  # empty if forgetting was not measured
    test_after: dict[str, float] = field(default_factory=dict)
    multi_label: bool = False  # then the figures of the new classes are average precisions
    old_images: str = ""  # what a replay baseline does with them


@dataclass(frozen=True)
class _Request:
    model: Path
    photos: Examples
    test: Examples | None
    options: Learning
    naming: Naming
    cache: FeatureCache


def _pixel_format(before: Manifest, white_level: int) -> PixelFormat:
    settled = before.pixel_format.white_level or before.pixel_format.file_white_level
    if 0 < white_level < WHITE_LEVELS[0]:
        raise GrowheadError(f"--white_level: expected at least {WHITE_LEVELS[0]}, received {white_level}.")
    if white_level and settled and white_level != settled:
        raise GrowheadError(f"An existing model cannot change this: --white_level was {settled}, now {white_level}.")
    return replace(before.pixel_format, white_level=white_level) if white_level else before.pixel_format


def _named(request: _Request, head: str, settings: Settings, before: Manifest, learner: Learner) -> Examples:
    """The photos under the names that the model will give their classes."""
    if "/" in head:
        raise GrowheadError(f"--task: expected a name without /, received {head!r}.")
    if request.photos.multi_label and not settings.task_heads:
        raise GrowheadError("Some photos have several labels, or none. Give them a multi-label head with --task=NAME.")
    if settings.task_heads and settings.method.rereads_old_images:
        raise GrowheadError("--method=joint with task heads needs every task's photos. Use `growhead run` for that.")
    names = [qualified(name, head) for name in request.photos.class_names]
    if not request.naming.allow_similar_names:
        refuse_look_alikes(names, [] if settings.task_heads else before.classes)
    intake.refuse_base_names(names, before, learner.teaches_base_classes)
    return replace(request.photos, class_names=names)


def _for_new_head(photos: Examples, head: str, parent: Stage | None) -> Examples:
    """The same photos may serve several heads, so only the very same task is left out."""
    heads = {own.name: parent.manifest.classes[columns] for own, columns in parent.manifest.heads} if parent else {}
    if parent and (head in heads or head == FIRST_HEAD):
        ledger = [each for each in read_digests(parent) if set(each.update.photos) <= set(heads.get(head, ()))]
        if (new_photos.learned_as(photos, ledger) != new_photos.NEW).all():
            return photos.select([])
        raise GrowheadError(
            f"This model has a head for each task ({listing(heads)}), each learned once. Name a new one with --task."
        )
    if taken := sorted(set(photos.class_names) & set(parent.manifest.classes if parent else ())):
        raise GrowheadError(f"The model already has classes called {listing(taken)}. Choose another --task.")
    if not photos.multi_label and len(photos.class_names) < 2:
        raise GrowheadError("A task's head chooses among its own classes, so it needs at least two.")
    return new_photos.without_copies(photos)


def _for_one_head(
    photos: Examples, settings: Settings, parent: Stage | None, fewest: int
) -> tuple[Examples, dict[str, int]]:
    """The photos to learn, and the counts of those that wait.

    Photos wait only in a folder that has been learned before. It is being kept, so they will be seen again.
    """
    fresh = new_photos.without_learned(photos, read_digests(parent)) if parent else photos
    grows = len(fresh) < len(photos)
    if parent and len(fresh) and settings.method.rereads_old_images:
        if missing := [name for name in parent.manifest.classes if name not in photos.class_names]:
            raise GrowheadError(
                f"--method=joint trains on every class's photos, and {listing(missing)} have none here."
            )
        return new_photos.without_copies(photos), {}
    fresh = new_photos.without_copies(fresh)
    if not grows:
        return fresh, {}
    counts = dict(zip(fresh.class_names, fresh.counts().tolist()))
    waiting = {name: counts[name] for name in intake.too_few(fresh, fewest)}
    if waiting:
        notice(f"Not learned yet: {listing(waiting)}, with fewer than {fewest} new photos. Keep them, and add more.")
    return fresh.relabel([name for name in fresh.present_classes() if name not in waiting]), waiting


def _suspects(review: Review, given: Examples) -> list[Suspect]:
    positions = {id(source): index for index, source in enumerate(given.sources)}
    suspects = []
    for doubt in review.doubts:
        source = doubt.source.source if isinstance(doubt.source, Decoded) else doubt.source
        suspects.append(Suspect(name_of(source), doubt.label, doubt.likely, positions[id(source)]))
    return suspects


def _test_set(request: _Request, task: Task) -> TestSet | None:
    """Labelled and read now, so that a mistake in it costs no training."""
    if request.test is None:
        return None
    classes = list(dict.fromkeys([*task.before.classes, *task.classes]))
    after = replace(task.before, classes=classes, task_heads=task.heads, pixel_format=task.examples.pixel_format)
    same_kind = request.test.multi_label == task.examples.multi_label
    return TestSet(intake.test_photos(request.test, after, (task.head_name or "") if same_kind else ""))


def _update(request: _Request, settings: Settings, parent: Stage | None, learner: Learner) -> LearnResult:
    options = request.options
    before = parent.manifest if parent else Manifest(settings)
    head = tidy(options.task) if options.task else FIRST_HEAD
    photos = _named(request, head, settings, before, learner)
    pixel_format = _pixel_format(before, options.white_level)
    photos = reading.read(photos, settings.network.image_size, pixel_format, settle_range=True)
    intake.require_images(photos)
    if settings.task_heads:
        photos, waiting = _for_new_head(photos, head, parent), dict[str, int]()
    else:
        photos, waiting = _for_one_head(photos, settings, parent, learner.fewest_photos)
    if not len(photos):
        return LearnResult(before.classes, waiting=waiting)
    if parent and not options.force and not settings.task_heads and not settings.method.rereads_old_images:
        guard.refuse_misfiled(photos, parent, request.cache)

    own_head = head if settings.task_heads else None
    task = Task(settings, photos, parent, layout.next_version(request.model), own_head, options.note)
    candidate, evaluation = learn_task(learner, task, _test_set(request, task), options, request.cache)
    saved = None if options.dry_run else Stage.open(task.destination, check_files=False)
    return LearnResult(
        classes=candidate.manifest.classes,
        update=saved.manifest.updates[-1].id if saved else None,
        photos=dict(zip(photos.class_names, photos.counts().tolist())),
        added=candidate.manifest.classes[len(before.classes) :],
        waiting=waiting,
        held_out=candidate.review.held_out,
        suspects=_suspects(candidate.review, request.photos),
        confusions=candidate.review.confusions,
        test_before=evaluation.before,
        test_after=evaluation.after,
        multi_label=photos.multi_label,
        old_images=settings.method.old_images,
    )


def _listed_photos(photos: Any, listed_names: Sequence[str] | None, options: Learning) -> Examples:
    try:
        return as_examples(photos, listed_names, "train", options.photo_dir)
    except SplitsError:
        if not options.force:
            raise
        return as_examples(photos, listed_names, None, options.photo_dir)


def _parent(model: Path, start_from: str) -> Stage | None:
    exists = layout.versions(model) or (model / layout.SHED).exists()
    if exists and start_from:
        raise GrowheadError(f"--start_from has no effect: {model} exists. Leave it out, or name a new MODEL.")
    if exists or start_from:
        return current_stage(Path(start_from).expanduser() if start_from else model)
    return None


def _copy(stage: Stage, model: Path) -> None:
    with pusher.drafting(layout.next_version(model)) as folder:
        stage.carry_all(folder)
        pusher.push(folder, replace(stage.manifest, change="the copy of another model", erases=False))


def _refuse_idle(given: Given, options: Learning, photos: Any, test: Any) -> None:
    if test is None and (limits := {"max_drop", "max_class_drop"} & set(given.deliberate)):
        raise GrowheadError(f"--{min(limits)} has no effect without --test.")
    if options.photo_dir and photos is not None and not is_path(photos):
        raise GrowheadError("--photo_dir has no effect with photos that are given in Python. It needs a CSV file.")
    if options.class_names and not given.get("base_model"):
        raise GrowheadError("--class_names names the classes of a --base_model. Photos are named by their folders.")
    if photos is None and not given.get("base_model") and not options.start_from:
        raise GrowheadError(
            "learn takes MODEL and PHOTOS. Only with --base_model or --start_from may PHOTOS be left out."
        )
    if photos is None and (idle := {"test", "note", "dry_run", "photo_dir", "white_level"} & set(given.deliberate)):
        raise GrowheadError(f"--{min(idle)} has no effect without PHOTOS.")


def _refuse_other_names(names: Sequence[str], parent: Stage) -> None:
    """A name that was repeated has since gained its index."""
    stored = parent.manifest.classes[: parent.manifest.base_classes]
    if names and not (
        len(names) == len(stored) and all(ours.startswith(tidy(name)) for name, ours in zip(names, stored))
    ):
        raise GrowheadError("--class_names has no effect on an existing model. Leave it out, or use `growhead rename`.")


def learn_photos(
    model: Path,
    photos: Any,
    given: Given,
    test: Any = None,
    listed_names: Sequence[str] | None = None,
    cache: FeatureCache | None = None,
) -> LearnResult:
    """`listed_names` name integer labels or, beside photos that name their own classes, a base model's classes."""
    options = Learning.pick(given)
    test = test if test is not None else options.test or None
    _refuse_idle(given, options, photos, test)
    base_names = read_class_names(options.class_names)
    if listed_names and not base_names and (photos is None or is_path(photos)):
        base_names = list(listed_names)
    cache = cache or FeatureCache(CACHE_MEGABYTES)
    with cluster.joined():
        pusher.require_updatable(model)
        examples = None if photos is None else _listed_photos(photos, listed_names, options)
        test_examples = None if test is None else as_examples(test, listed_names, "test")
        with pusher.updating(model):
            parent = _parent(model, options.start_from)
            settings = (
                later_settings(parent.manifest.settings, given) if parent else first_settings(given, options.quality)
            )
            compatibility.refuse_idle(given.deliberate, [settings])
            learner = choose_learner(settings, cache=cache)
            imported = None
            if parent and given.get("base_model"):
                _refuse_other_names(base_names, parent)
            elif settings.network.base_model and not parent:
                parent = imported = import_base(learner, base_names, layout.next_version(model))
            if examples is None:
                assert parent
                result = LearnResult(parent.manifest.classes, added=parent.manifest.classes if imported else [])
            else:
                request = _Request(model, examples, test_examples, options, Naming.pick(given), cache)
                try:
                    result = _update(request, settings, parent, learner)
                except GrowheadError:
                    if imported:  # a mistake changes nothing, and the next try may need other flags
                        discard(imported.path)
                    raise
            if imported and options.dry_run:
                discard(imported.path)
            if parent and options.start_from and not result.update and not options.dry_run:
                _copy(parent, model)
                result = replace(result, added=result.classes)
            return result
