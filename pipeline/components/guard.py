"""Holding back an update that test photos show to be harmful."""

from dataclasses import dataclass

import numpy as np

from ... import GrowheadError
from ...configs.commands import Learning
from ..console import percent, table
from ..data.examples import Examples
from .evaluator import accuracy_by_name
from .types import Scorer

FEWEST_PHOTOS_LOST = 3


class HarmfulUpdateError(GrowheadError):
    """The update was measured and dropped. The model is as it was."""


@dataclass(frozen=True)
class Comparison:
    """Accuracy by class on the test photos."""

    before: dict[str, float]
    after: dict[str, float]

    def __str__(self) -> str:
        rows = [
            [name, percent(old := self.before.get(name)), percent(new), percent(None if old is None else old - new)]
            for name, new in self.after.items()
        ]
        return table(["Test accuracy (%)", "before", "after", "lost"], rows)


def compare(before: Scorer | None, after: Scorer, test: Examples, old_classes: int) -> Comparison:
    old = test.labels < old_classes
    earlier = accuracy_by_name(before(test)[old], test.labels[old], test.class_names) if before and old.any() else {}
    return Comparison(earlier, accuracy_by_name(after(test), test.labels, test.class_names))


def refuse_harm(comparison: Comparison, test: Examples, limits: Learning) -> None:
    if not comparison.before:
        return
    counts = dict(zip(test.class_names, test.counts()))
    drops = {name: round(old - comparison.after[name], 9) for name, old in comparison.before.items()}
    overall = round(float(np.average(list(drops.values()), weights=[counts[name] for name in drops])), 9)
    causes = [
        f"{name!r} would lose {percent(drop)} points, past --max_class_drop={limits.max_class_drop:g}"
        for name, drop in drops.items()
        if drop > limits.max_class_drop and round(drop * counts[name]) >= FEWEST_PHOTOS_LOST
    ]
    if overall > limits.max_drop:
        causes.insert(0, f"the old classes would lose {percent(overall)} points, past --max_drop={limits.max_drop:g}")
    if causes:
        raise HarmfulUpdateError(f"The model is unchanged: {'; '.join(causes[:3])}.\n{comparison}")
