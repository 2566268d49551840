"""`report` on one model: how it does on a folder of photos, and where it goes wrong."""

import io
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ... import GrowheadError
from .. import new_photos
from ..console import percent, printable
from ..data import reading
from ..data.examples import Examples
from ..data.sources import name_of, rgb_of
from ..inference import evaluation
from ..inference.classifier import Classifier
from ..inference.measuring import Answers
from ..learners.curves import Point, learning_curve
from ..networks.features import FeatureCache
from ..store import layout
from ..store.ledger import read_digests
from ..store.stages import Stage, current_stage
from . import model_plots
from .pages import data_url, write_page

CACHE_MEGABYTES = 256
MOST_THUMBNAILS, THUMBNAIL_SIDE = 24, 200
MOST_PAIRS, MOST_DRAWN_CLASSES = 12, 20
WORTHWHILE_GAIN = 0.01


class Mistake(NamedTuple):
    thumbnail: str
    file: str
    label: str
    answer: str
    confidence: float


def _surest(answers: Answers, wrong: np.ndarray) -> list[Mistake]:
    examples = answers.examples
    rows = sorted(np.flatnonzero(wrong).tolist(), key=lambda row: -answers.confidence[row])
    mistakes = []
    for row in rows[:MOST_THUMBNAILS]:
        photo = rgb_of(examples.sources[row], THUMBNAIL_SIDE, examples.pixel_format).copy()
        photo.thumbnail((THUMBNAIL_SIDE, THUMBNAIL_SIDE))
        photo.info.clear()
        content = io.BytesIO()
        photo.save(content, "jpeg")
        file = "/".join(Path(name_of(examples.sources[row]) or "").parts[-2:])
        label, answer = (examples.class_names[each[row]] for each in (examples.labels, answers.best))
        mistakes.append(
            Mistake(data_url(content.getvalue(), "jpeg"), printable(file), label, answer, answers.confidence[row])
        )
    return mistakes


def _confused_pairs(confusion: dict[str, dict[str, int]]) -> list[tuple[int, str, str]]:
    pairs = [(count, label, answer) for label, row in confusion.items() for answer, count in row.items()]
    return sorted((pair for pair in pairs if pair[1] != pair[2]), key=lambda pair: -pair[0])


def _matrix(confusion: dict[str, dict[str, int]]) -> str:
    mistakes: Counter[str] = Counter(dict.fromkeys(confusion, 0))
    for count, label, answer in _confused_pairs(confusion):
        mistakes.update({label: count, answer: count})
    names = sorted(name for name, _ in mistakes.most_common(MOST_DRAWN_CLASSES))
    counts = np.array([[confusion.get(label, {}).get(answer, 0) for answer in names] for label in names])
    return data_url(model_plots.confusion_matrix(names, counts), "png")


def _verdict(curve: list[Point]) -> str:
    if not curve:
        return (
            "This cannot be told. It needs two classes or more, with several photos each, all learned by the default "
            "method and by this growhead or a later one."
        )
    before, now = curve[-2:]
    gain = now.accuracy - before.accuracy
    change = (
        f"From {before.photos:.0f} to {now.photos:.0f} photos a class, accuracy went from "
        f"{percent(before.accuracy)}% to {percent(now.accuracy)}%."
    )
    if gain >= WORTHWHILE_GAIN:
        return f"Probably. {change} Doubling the photos again is likely to gain less than that."
    return f"Not more of the same. {change} For what is still wrong, add photos that are like the mistakes below."


def _class_rows(stage: Stage, known: Answers) -> list[dict[str, Any]]:
    tested = dict(zip(known.examples.class_names, known.examples.counts().tolist()))
    learned = stage.manifest.counts
    worst_first = sorted(known.by_class().items(), key=lambda item: item[1])
    return [
        {"name": name, "accuracy": value, "tested": tested[name], "learned": learned[name]}
        for name, value in worst_first
    ]


def report_model(model: Path, photos: Examples, folder: Path) -> Path:
    layout.refuse_inside_model(folder, model)
    stage = current_stage(model)
    classifier, cache = Classifier.open(stage), FeatureCache(CACHE_MEGABYTES)
    photos = reading.read(photos, classifier.image_sizes[0], stage.manifest.pixel_format)
    measured = evaluation.measure(classifier, photos, cache=cache)
    known, foreign = measured.known, measured.foreign
    if measured.head.multi_label or not len(known.examples):
        raise GrowheadError(
            "A report needs photos of the model's classes, with one label each. Try `growhead evaluate`."
        )
    figures = evaluation.figures(measured, with_task=False)
    curve, learned = [], 0
    with suppress(PermissionError):  # only the model's owner may read its statistics
        learned = int(np.sum(new_photos.learned_as(known.examples, read_digests(stage)) != new_photos.NEW))
        curve = learning_curve(stage, classifier, known.examples, cache)
    return write_page(
        folder,
        "model.html",
        name=printable(model.resolve().name),
        version=stage.path.name,
        figures=figures,
        learned=learned,
        verdict=_verdict(curve),
        curve=data_url(model_plots.learning_curve(*zip(*curve)), "png") if curve else "",
        classes=_class_rows(stage, known),
        confusions=_confused_pairs(figures["confusion"])[:MOST_PAIRS],
        matrix=_matrix(figures["confusion"]),
        mistakes=_surest(known, ~known.correct),
        accepted=_surest(foreign, ~foreign.unknown),
        confidence=known.confidence.mean(),
        calibration=data_url(model_plots.reliability(known.confidence, known.correct), "png"),
    )
