"""Photos labelled by a CSV file, which may give each any number of labels."""

import csv
import io
import json
import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from urllib.parse import unquote

import numpy as np

from ... import GrowheadError
from ...configs.text import read_strictly
from ..console import listing, notice
from .examples import Examples
from .folders import IMAGE_SUFFIXES, files_under
from .names import look_alikes, tidy

YES, NO = ("1", "true", "yes", "y", "x"), ("0", "-1", "false", "no", "n", "")  # PASCAL VOC writes -1 for no
ROW_NUMBERS = ("id", "index", "no", "nr", "#")
LABEL_HEADING = re.compile(r"(labels?|tags?|class(es)?|categor(y|ies)|choices?)[ _]?(\d*|names?)", re.IGNORECASE)
EXPECTED = "a folder of class folders, or a CSV file of photos and their labels"
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")  # that Label Studio puts before a file's name


class Line(NamedTuple):
    number: int
    cells: list[str]

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


def _names_photo(cell: str) -> bool:
    return PurePosixPath(cell).suffix.lower() in IMAGE_SUFFIXES


class _Photos:
    """Finds a photo by its path from a folder, or else by the longest end of its path that only one file there has."""

    def __init__(self, labels: Path, root: Path) -> None:
        self._labels, self._root = labels, root

    @cached_property
    def _by_ending(self) -> dict[tuple[str, ...], list[Path]]:
        found: dict[tuple[str, ...], list[Path]] = {}
        for path in files_under(self._root):
            parts = tuple(unicodedata.normalize("NFC", part) for part in path.relative_to(self._root).parts)
            for start in range(len(parts)):
                found.setdefault(parts[start:], []).append(path)
        return found

    def _matches(self, name: str) -> list[Path]:
        parts = PurePosixPath(unicodedata.normalize("NFC", name)).parts
        from_elsewhere = name.startswith("/") or ":" in name  # another machine's path, or an address
        endings = [parts[start:] for start in range(len(parts) if from_elsewhere else 1)]
        if from_elsewhere:
            endings.append((_UPLOAD_PREFIX.sub("", parts[-1]),))
        return next((self._by_ending[ending] for ending in endings if ending in self._by_ending), [])

    def find(self, name: str, line: int) -> Path:
        name = name.replace("\\", "/")
        if (self._root / name).is_file():
            return self._root / name
        matches = self._matches(name) or self._matches(unquote(name.replace("?d=", "")))
        if len(matches) != 1:
            fault = f"{len(matches)} files are called {name!r}" if matches else f"there is no photo {name!r}"
            raise GrowheadError(
                f"{self._labels}, line {line}: {fault} in {self._root.resolve()}. "
                "Give its path from there, or name the photos' folder with --photo_dir."
            )
        return matches[0]


def _split(text: str, delimiter: str) -> Iterator[Line]:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=delimiter != "\t")
    for cells in reader:
        stripped = [cell.strip() for cell in cells]
        if any(stripped):
            yield Line(reader.line_num, stripped)


def _lines(path: Path) -> list[Line]:
    """The delimiter is the one that follows the photos' names, since labels may be joined by another."""
    text = read_strictly(path, 256, EXPECTED)

    def photos_found(delimiter: str) -> tuple[int, int]:
        cells = [cell for line in _split(text[:65536], delimiter) for cell in line.cells if _names_photo(cell)]
        return len(cells), -sum(map(len, cells))

    try:
        return list(_split(text, max(",;\t|", key=photos_found)))
    except csv.Error as error:
        raise GrowheadError(f"{path} is not a CSV file: {error}. Look for a quote that is not closed.") from None


def _ticked(cell: str) -> bool | None:
    """None if the cell says neither yes nor no."""
    with suppress(ValueError):
        cell = f"{float(cell.replace(',', '.')):g}"
    return True if cell.lower() in YES else False if cell.lower() in NO else None


def _heading(path: Path, above: list[Line]) -> list[str]:
    """The widest line above the first photo. Titles and comments are narrower."""
    widths = {line.number: sum(map(bool, line.cells)) for line in above if not re.match(r"#.", line.cells[0])}
    widest = [line for line in above if widths.get(line.number) == max([2, *widths.values()])]
    if len(widest) > 1:
        raise GrowheadError(
            f"{path}: lines {widest[0].number} and {widest[1].number} both look like headings. Keep one."
        )
    return widest[0].cells if widest else []


def _label_columns(path: Path, heading: list[str], rows: list[Line], photo: int) -> tuple[list[int], bool]:
    """The columns to read, and whether each is a class whose cells say yes or no."""
    filled = sorted({column for row in rows for column, cell in enumerate(row.cells) if cell} - {photo})
    not_ticks = {column: [row for row in rows if _ticked(row.cell(column)) is None] for column in filled}
    if not heading:
        after = [column for column in filled if column > photo]
        if len(after) > 1 and not any(not_ticks[column] for column in after):
            raise GrowheadError(f"{path}: columns of 0 and 1 need a heading row that names their classes.")
        return after or filled, False

    named = [c for c, name in enumerate(heading) if name and c != photo and name.lower() not in ROW_NUMBERS]
    labelled = [column for column in named if LABEL_HEADING.fullmatch(heading[column])]
    if not labelled and len(named) == 1 and not_ticks.get(named[0]):
        labelled = named
    if labelled:
        # The labels of a last column may be joined by commas that are not quoted.
        overflow = [column for column in filled if column > named[-1] and not any(heading[column:])]
        return labelled + (overflow if labelled[-1] == named[-1] else []), False

    classes = [
        c for c in named if c in filled and any(row.cell(c) and _ticked(row.cell(c)) is not None for row in rows)
    ]
    expected = f"{path}: expected a column headed 'labels', or one column of 0 and 1 for each class"
    for column in classes:
        for row in not_ticks[column][:1]:
            raise GrowheadError(
                f"{expected}, but line {row.number} has {row.cell(column)!r} under {heading[column]!r}."
            )
    if not classes:
        raise GrowheadError(f"{expected}. Its headings are {listing(heading)}.")
    if others := [heading[column] for column in named if column not in classes]:
        notice(f"Ignored the columns {listing(others)} in {path}: they hold no 0 or 1.")
    return classes, True


def _name(text: str) -> str:
    return tidy(" ".join(text.split()))


def _names(cell: str) -> list[str]:
    """Also reads a list as pandas or Label Studio writes one. A comma before _ is inside a name."""
    with suppress(ValueError, KeyError, TypeError):
        return [_name(choice) for choice in json.loads(cell)["choices"]]
    listed = cell.startswith("[") and cell.endswith("]")
    parts = re.split(r",(?!_)|[;|\n]", cell[1:-1] if listed else cell)
    bare = [part.strip().strip("'\"") if listed else part for part in parts]
    return [_name(part) for part in bare if part.strip()]


def _as_examples(path: Path, labels_of: dict[Path, set[str]]) -> Examples:
    names = sorted(set().union(*labels_of.values()))
    if not names:
        raise GrowheadError(f"{path} gives no photo a label.")
    if pairs := look_alikes(names, []):
        raise GrowheadError(f"{path}: {listing(next(iter(pairs.items())))} differ only by case or spacing. Use one.")
    sources = sorted(labels_of)
    position = {name: index for index, name in enumerate(names)}
    targets = np.zeros((len(sources), len(names)), bool)
    for row, source in zip(targets, sources):
        row[[position[name] for name in labels_of[source]]] = True
    rarest = np.where(targets, targets.sum(0, dtype=np.int32), np.int32(len(sources) + 1)).argmin(1)
    single_label = np.all(targets.sum(1) == 1)
    return Examples(sources, rarest, names, targets=None if single_label else targets)


def read_label_file(path: Path, photo_dir: Path) -> Examples:
    """Rows of `photo,label;label`, or a column of 0 and 1 for each class. A photo's rows are merged."""
    lines = _lines(path)
    first = next((index for index, line in enumerate(lines) if any(map(_names_photo, line.cells))), None)
    if first is None:
        raise GrowheadError(f"Expected {EXPECTED}, but {path} names no photo, such as cat.jpg.")
    photo = next(column for column, cell in enumerate(lines[first].cells) if _names_photo(cell))
    heading = _heading(path, lines[:first])

    def is_data(line: Line) -> bool:
        is_comment = line.cells[0].startswith("#") and not (photo_dir / line.cells[0]).exists()
        return line.cells != heading and not is_comment

    rows = list(filter(is_data, lines[first:]))
    columns, by_class = _label_columns(path, heading, rows, photo)
    photos = _Photos(path, photo_dir)
    labels_of: dict[Path, set[str]] = {}
    for row in rows:
        labels = labels_of.setdefault(photos.find(row.cell(photo), row.number), set())
        for column in columns:
            if not by_class:
                labels.update(_names(row.cell(column)))
            elif _ticked(row.cell(column)):
                labels.add(_name(heading[column]))
    return _as_examples(path, labels_of)
