"""The commands that use a model and leave it as it is."""

import csv
import json
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ... import GrowheadError
from ...configs.benchmark import Output
from ...configs.commands import Evaluating, Exporting, Predicting, Printing, Rejecting, Serving
from ...configs.flags import Given
from ..console import counted, csv_text, listing, notice, percent, progress, table
from .printing import mention_unused_gpu, path_of, print_json, print_old_images, print_text

if TYPE_CHECKING:
    from ..inference.predictor import Prediction

WIDEST_MATRIX, MOST_CONFUSIONS = 12, 10


def _readable(answers: Iterable["Prediction"], total: int) -> Iterator["Prediction"]:
    skipped = None
    with progress("Predicting", total, " answers", delay=2) as bar:
        for answer in answers:
            if not sys.stdout.isatty():  # there, the answers themselves show the progress
                bar.update()
            if not answer.error:
                yield answer
            elif answer.path != skipped:
                notice(f"Skipped {answer.path}: {answer.error}.")
                skipped = answer.path


def _csv_rows(answer: "Prediction") -> list[list[str]]:
    path = str(answer.path)
    safe_path = path if csv_text(path) == path else f"./{path}"  # text to a spreadsheet, and still a path
    task = [csv_text(answer.task)] if answer.task else []
    ranked = [(answer.label, answer.confidence)] if answer.unknown else answer.top
    return [[safe_path, *task, csv_text(label), f"{confidence:.4f}"] for label, confidence in ranked]


def predict(given: Given, model: str, *paths: str) -> None:
    from ..data.inputs import as_sources
    from ..inference.predictor import Predictor
    from ..model import open_model

    asked, sources = Predicting.pick(given), list(as_sources(paths))
    mention_unused_gpu()
    classifier = open_model(path_of(model)).classifier
    answers = Predictor(classifier).predictions(sources, asked, Rejecting.pick(given))
    writer = csv.writer(sys.stdout, lineterminator="\n")
    count = 0
    for count, answer in enumerate(_readable(answers, len(sources) * len(classifier.manifest.heads)), 1):
        if asked.format == "jsonl":
            print(json.dumps(answer.as_json()))
            continue
        if count == 1:
            writer.writerow(["path", "task", "label", "confidence"] if answer.task else ["path", "label", "confidence"])
        writer.writerows(_csv_rows(answer))
    if not count:
        raise GrowheadError(f"No readable image in {listing(paths)}.")


def _print_confusion(confusion: dict[str, dict[str, int]]) -> None:
    names = list(dict.fromkeys([*confusion, *(answer for row in confusion.values() for answer in row)]))
    if len(names) <= WIDEST_MATRIX:
        rows = [
            [f"{number} {name}", *(confusion[name].get(answer, ".") for answer in names)]
            for number, name in enumerate(names, 1)
            if name in confusion
        ]
        rows += [[f"{number} {name}"] for number, name in enumerate(names, 1) if name not in confusion]
        return print(table(["Photos of, taken for", *map(str, range(1, len(names) + 1))], rows), end="\n\n")
    pairs = [
        (label, answer, count) for label, row in confusion.items() for answer, count in row.items() if answer != label
    ]
    commonest = sorted(pairs, key=lambda pair: pair[2], reverse=True)[:MOST_CONFUSIONS]
    if commonest:
        print(table(["Commonest mistakes", "taken for", "photos"], commonest, text_columns=2), end="\n\n")
    return None


def _print_figures(figures: dict[str, Any]) -> None:
    scope = counted(figures["images"], "photo")
    if "task" in figures:
        scope += f" of the task {figures['task']!r}"
    rows = [[name, percent(value)] for name, value in figures["per_class"].items()]
    if "mean_average_precision" in figures:
        print(table(["Class", "average precision (%)"], rows), end="\n\n")
        print_text(f"Mean average precision {percent(figures['mean_average_precision'])}% on {scope}.")
        return
    if rows:
        print(table(["Class", "accuracy (%)"], rows), end="\n\n")
        _print_confusion(figures["confusion"])
        error = figures["expected_calibration_error"]
        print_text(f"Accuracy {percent(figures['accuracy'])}% on {scope}; calibration error {error:.3f}.")
    if figures["rejected"] is not None:
        print(f"That is as a forced choice. `predict` calls {percent(figures['rejected'])}% of them unknown.")
    if figures["foreign_rejected"] is not None:
        foreign = counted(figures["foreign_images"], "photo")
        print(f"Of {foreign} of no class, {percent(figures['foreign_rejected'])}% are called unknown.")


def evaluate(given: Given, model: str, photos: str) -> None:
    from ..model import open_model

    options, rejecting = Evaluating.pick(given), Rejecting.pick(given)
    if not rejecting.unknown:
        raise GrowheadError("--nounknown has no effect: the accuracy is always that of a forced choice.")
    mention_unused_gpu()
    opened = open_model(path_of(model))
    figures = opened.evaluate(
        photos, task=options.task, unknown_rate=rejecting.unknown_rate, photo_dir=options.photo_dir
    )
    return print_json(figures) if Printing.pick(given).json else _print_figures(figures)


def _heat_map_paths(photos: list[Path], folder: Path) -> list[Path]:
    """Photos of one name, from different folders, are numbered."""
    paths: list[Path] = []
    for number, photo in enumerate(photos, 1):
        path = folder / f"{photo.stem}.heat.png"
        paths.append(folder / f"{photo.stem}.{number}.heat.png" if path in paths else path)
    return paths


def explain(given: Given, model: str, *paths: str) -> None:
    from ..data.decoding import UnreadableError
    from ..data.inputs import as_sources
    from ..inference import explaining
    from ..model import open_model
    from ..store.layout import refuse_inside_model

    folder = Output.pick(given).folder
    refuse_inside_model(folder, path_of(model))
    photos = [source for source in as_sources(paths) if isinstance(source, Path)]
    classifier, rows = open_model(path_of(model)).classifier, []
    with progress("Explaining", len(photos), " photos") as bar:
        for photo, out in zip(photos, _heat_map_paths(photos, folder)):
            try:
                explanation = explaining.explain(classifier, photo)
            except UnreadableError as error:
                notice(f"Skipped {photo}: {error}.")
                continue
            folder.mkdir(parents=True, exist_ok=True)
            out.write_bytes(explanation.png())
            rows.append([out, explanation.label, explanation.explained])
            bar.update()
    if not rows:
        raise GrowheadError(f"No readable image in {listing(paths)}.")
    print(table(["Heat map", "answer", "drawn for"], rows, text_columns=3))


def _print_abilities(facts: dict[str, Any]) -> None:
    caveat = facts["calibration_caveat"]
    print(f"Confidences are not calibrated: {caveat}." if caveat else "Confidences are calibrated.")
    if facts["detects_unknowns"]:
        print("A photo that is like no class is answered 'unknown'.")
    else:
        print(f"It cannot tell a photo that is like no class: {facts['unknowns_caveat']}.")
    print(f"There is {'an' if facts['can_roll_back'] else 'no'} earlier version to roll back to.\n")


def info(given: Given, model: str) -> None:
    from ..model import Model

    facts = Model(path_of(model)).info()
    if Printing.pick(given).json:
        return print_json(facts)
    settings = facts["settings"]
    method = settings["method"]
    if method.endswith("analytic"):
        method += f", {settings['head']} head"
    print_text(f"Version {facts['version']} of {facts['created'][:10]}, {facts['stored_bytes'] / 1e6:.0f} MB")
    print_text(f"Method: {method}, on {settings['backbone']} at {facts['networks'][0]['image_size']} px")
    print_old_images(facts["old_images"])
    for name, head in facts["tasks"].items():
        print_text(f"Task {name}: {len(head['classes'])} {'labels' if head['multi_label'] else 'classes'}")
    _print_abilities(facts)
    base = facts["classes"][: facts["base_classes"]]
    rows = [[name, count] for name, count in facts["photos"].items() if count or name not in base]
    if base:
        rows.insert(0, [f"{len(base)} of the base model: {listing(base, 3)}", "-"])
    return print(table(["Class", "photos"], rows))


def export(given: Given, model: str, out: str) -> None:
    from ..model import Model

    path = Model(path_of(model)).export(out, **asdict(Exporting.pick(given)), **asdict(Rejecting.pick(given)))
    print_text(f"Wrote {path}, and checked its answers against the model's.")


def serve(given: Given, model: str) -> None:
    from .. import server

    mention_unused_gpu()
    with suppress(KeyboardInterrupt):  # the usual way to stop it
        server.serve(model, **asdict(Serving.pick(given)))
