"""What every learner writes about a task: its fingerprints, its update and its manifest."""

import secrets
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from ... import GrowheadError
from ...configs import registry
from ...configs.compatibility import effective_flags
from ...configs.settings import Settings
from ...metrics.calibration import best_temperature
from ..console import counted
from ..data.examples import Examples
from ..data.names import tidy
from ..store.files import digest_of, file_digest, files_in
from ..store.ledger import Contribution, Ledger, keyed_digests, new_id
from ..store.manifest import Calibration, Entry, Manifest, Network, Update
from ..store.pusher import now
from ..task import Plan, Task

ONE_CLASS = "the model has one class, so its confidence is always 1"


@cache
def _code_digest() -> str:
    """So that a changed loss never takes the weights that its earlier form trained."""
    package = Path(__file__).parents[2]
    folders = ("losses", "models", "pipeline/training", "pipeline/terms")
    return digest_of([file_digest(path) for folder in folders for path in sorted((package / folder).rglob("*.py"))])


def plugin_digest(settings: Settings) -> str:
    return registry.plugin_digest(settings.method.terms, settings.head.head, settings.network.backbone)


def _content_of(spec: str) -> list[str] | str:
    """A local model counts by its content, wherever it lies."""
    local = Path(spec)
    if not local.is_absolute():
        return spec
    return [file_digest(path) for path in (files_in(local) if local.is_dir() else [local])]


def fingerprint(task: Task, plan: Plan) -> str:
    """Of all that decides the stage."""
    flags = effective_flags(task.settings)
    if not task.parent:
        flags["backbone"] = _content_of(flags["backbone"])
    code = _code_digest(), plugin_digest(task.settings)
    return digest_of([code, flags, task.data_digest, task.before.fingerprint, plan.for_users])


def training_fingerprint(task: Task, plan: Plan) -> str:
    """Of all that decides the trained weights. Most methods train the same first task, and so can share it."""
    if task.parent:
        return fingerprint(task, plan)
    settings = task.settings
    network = _content_of(settings.network.backbone), settings.network.image_size, settings.network.normalization
    training = asdict(settings.training)
    if settings.training.loss != "balanced_bce":
        del training["balance_over"]
    stepping_terms = [term for term in settings.method.terms if registry.find_term(term).after_step]
    method = stepping_terms, "feature_extraction" in settings.method, settings.task_heads, settings.head.rotations
    code = _code_digest(), registry.plugin_digest(stepping_terms, "", settings.network.backbone)
    return digest_of([code, network, training, method, settings.seed, task.data_digest, plan.for_users])


def _without_learned(examples: Examples, ledger: Ledger, key: str) -> tuple[Examples, np.ndarray]:
    """For a method that is given the old photos again: the new ones, and their counts."""
    digests = keyed_digests(key, examples.pixel_digests)
    known = [array for each in ledger for array in each.digests.values()]
    new = examples.where(~np.isin(digests, np.concatenate([digests[:0], *known])))
    without_digests: Counter[str] = Counter()
    for each in [each for each in ledger if not each.digests]:
        without_digests.update(each.update.photos)
    return new, np.maximum(new.counts() - [without_digests[name] for name in new.class_names], 0)


def new_contribution(task: Task, ledger: Ledger, in_weights: bool) -> Contribution:
    """An update of the task's photos, with a digest of each. A class's slot is its label."""
    key = next((each.update.key for each in ledger if each.update.key), secrets.token_hex(16))
    examples, counts = task.examples, task.examples.counts()
    if task.settings.method.rereads_old_images:
        examples, counts = _without_learned(examples, ledger, key)
    labels = np.flatnonzero(counts).tolist()
    entries = [Entry(label, task.classes[label], int(counts[label])) for label in labels]
    digests = keyed_digests(key, examples.pixel_digests)
    # Sorted, so that their order says nothing of the photos' content.
    by_slot = {label: np.sort(digests[examples.labels == label]) for label in labels}
    return Contribution(Update(new_id(), now(), entries, task.note, key, in_weights), by_slot)


def run_contribution(task: Task, plan: Plan, in_weights: bool) -> Contribution:
    """A benchmark's tasks so far, as one update that cannot be split."""
    counts = Counter(dict(zip(task.classes, task.examples.counts().tolist())))
    if not task.settings.method.rereads_old_images:
        counts.update(task.before.counts)
    entries = [Entry(label, name, counts[name]) for label, name in enumerate(task.classes) if counts[name]]
    in_weights = in_weights or any(update.in_weights for update in task.before.updates)
    return Contribution(
        Update(f"b{fingerprint(task, plan)[:9]}", now(), entries, "a benchmark's tasks", in_weights=in_weights)
    )


def ledger_after(task: Task, plan: Plan, ledger: Ledger, in_weights: bool) -> Ledger:
    """The task's contribution is the last, and has no statistics yet."""
    if plan.for_users:
        return [*ledger, new_contribution(task, ledger, in_weights)]
    return [run_contribution(task, plan, in_weights)]


def calibration_of(overconfidence: np.ndarray | None, classes: int) -> Calibration:
    if classes == 1:
        return Calibration(caveat=ONE_CLASS)
    return Calibration() if overconfidence is None else Calibration([best_temperature(overconfidence)], caveat="")


def manifest_after(task: Task, plan: Plan, ledger: Ledger, **fields: Any) -> Manifest:
    return replace(
        task.before,
        settings=task.settings,
        classes=task.classes,
        updates=[each.update for each in ledger],
        pixel_format=task.examples.pixel_format,
        task_heads=task.heads,
        fingerprint=fingerprint(task, plan),
        change=f"update {ledger[-1].update.id}, which learned {counted(len(task.examples), 'photo')}",
        erases=False,
        evaluation={},
        **fields,
    )


def base_manifest(settings: Settings, names: Sequence[str], outputs: int, networks: list[Network]) -> Manifest:
    """For a base model that has learned nothing yet."""
    names = [tidy(str(name)) for name in names]
    if len(names) != outputs:
        given = f"{len(names)} are named, from {names[0]!r} to {names[-1]!r}" if names else "no names"
        raise GrowheadError(
            f"The base model has {outputs} classes and {given}. Pass --class_names=FILE, with one name to a line "
            "in the order of its outputs, and no heading."
        )
    # ImageNet has two cranes. The second becomes "crane (517)", after its output's index.
    first = {name: index for index, name in reversed(list(enumerate(names)))}
    classes = [name if first[name] == index else f"{name} ({index})" for index, name in enumerate(names)]
    return Manifest(
        settings,
        classes,
        networks=networks,
        calibration=Calibration(caveat="they are the base model's own"),
        base_classes=outputs,
        fingerprint=digest_of([[network.identity for network in networks], classes]),
        change="the import of the base model",
        training={"seconds": 0.0, "images": 0},
    )


def kept_labels(before: Manifest, after: Manifest) -> np.ndarray:
    """The earlier labels of the classes that are left."""
    left = set(after.classes)
    return np.flatnonzero([name in left for name in before.classes])
