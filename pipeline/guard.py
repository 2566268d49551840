"""Holding back an update that its own photos, or test photos, show to be a mistake."""

from collections.abc import Mapping

import numpy as np

from .. import GrowheadError
from ..configs.commands import Learning
from .console import listing, percent, table
from .data.examples import Examples
from .evaluator import Evaluation
from .inference.classifier import Classifier
from .inference.measuring import answer
from .networks.features import FeatureCache
from .store.stages import Stage

FEWEST_PHOTOS = 3  # that a verdict on a class rests on
LEARNED_ACCURACY = 0.1  # new classes that score less than this were not learned
CHECKED_PER_CLASS, SURE = 50, 0.5
MOST_ROWS, FEWER_ROWS = 100, 10  # past the first, only the old classes that lost most are listed


class HarmfulUpdateError(GrowheadError):
    """The update was checked and dropped. The model is as it was."""


def comparison_table(before: Mapping[str, float], after: Mapping[str, float]) -> str:
    def row(name: str, old: float | None, new: float) -> list[str]:
        return [name, percent(old), percent(new), percent(None if old is None else old - new)]

    names = list(after)
    rows = []
    if len(names) > MOST_ROWS and before:
        losers = sorted(
            (name for name in before if after[name] < before[name]), key=lambda name: after[name] - before[name]
        )
        names = [*losers[:FEWER_ROWS], *(name for name in after if name not in before)]
        means = (float(np.mean([side[name] for name in before])) for side in (before, after))
        rows.append(row(f"mean of {len(before)} old classes", *means))
    rows += [row(name, before.get(name), after[name]) for name in names]
    return table(["Test accuracy (%)", "before", "after", "lost"], rows)


def _weighted_mean(values: Mapping[str, float], photos: Mapping[str, int]) -> float:
    return round(float(np.average(list(values.values()), weights=[photos[name] for name in values])), 9)


def _losses(evaluation: Evaluation, limits: Learning) -> list[str]:
    drops = {name: round(old - evaluation.after[name], 9) for name, old in evaluation.before.items()}
    causes = []
    if drops and (overall := _weighted_mean(drops, evaluation.photos)) > limits.max_drop:
        causes.append(f"the old classes would lose {percent(overall)} points, past --max_drop={limits.max_drop:g}")
    for name, drop in drops.items():
        if drop > limits.max_class_drop and round(drop * evaluation.photos[name]) >= FEWEST_PHOTOS:
            causes.append(
                f"{name!r} would lose {percent(drop)} points, past --max_class_drop={limits.max_class_drop:g}"
            )
    return causes


def _failures_to_learn(evaluation: Evaluation, parent: Stage) -> list[str]:
    added = {name: accuracy for name, accuracy in evaluation.after.items() if name not in parent.manifest.classes}
    if sum(evaluation.photos[name] for name in added) < FEWEST_PHOTOS:
        return []
    accuracy = _weighted_mean(added, evaluation.photos)
    if accuracy >= LEARNED_ACCURACY:
        return []
    return [f"it did not learn {listing(added)}, with {percent(accuracy)}% right (--force keeps it all the same)"]


def refuse_harm(evaluation: Evaluation, parent: Stage | None, limits: Learning | None) -> None:
    if parent is None or limits is None:
        return
    causes = _losses(evaluation, limits) + ([] if limits.force else _failures_to_learn(evaluation, parent))
    if causes:
        details = comparison_table(evaluation.before, evaluation.after)
        raise HarmfulUpdateError(f"The model is unchanged: {'; '.join(causes[:3])}.\n{details}")


def refuse_misfiled(photos: Examples, parent: Stage, cache: FeatureCache) -> None:
    """More photos of a class that the model is mostly sure are of other classes are probably in the wrong folder."""
    counts = parent.manifest.counts
    known = photos.relabel([name for name in photos.class_names if counts.get(name)]).relabel(parent.manifest.classes)
    if not len(known):
        return
    answers = answer(Classifier.open(parent), known.where(known.ranks(0) < CHECKED_PER_CLASS), cache)
    elsewhere = ~answers.correct & (answers.confidence > SURE) & ~answers.unknown
    names, labels = known.class_names, answers.examples.labels
    causes = []
    for label in np.unique(labels):
        own = labels == label
        misfiled = answers.best[own & elsewhere]
        if len(misfiled) >= FEWEST_PHOTOS and len(misfiled) > own.sum() / 2:
            likely = names[int(np.bincount(misfiled).argmax())]
            causes.append(
                f"{len(misfiled)} of {own.sum()} new photos of {names[label]!r} look like another class, "
                f"such as {likely!r}"
            )
    if causes:
        raise HarmfulUpdateError(
            f"The model is unchanged: {'; '.join(causes[:5])}. Check that they are in the right folder. "
            "If they are, pass --force."
        )
