"""`--class_names`: a file that names a base model's outputs."""

import csv
import json
import re
from pathlib import Path
from typing import Any

from ... import GrowheadError
from ...configs.text import read_strictly

_NUMBERED = re.compile(r"(?P<number>\d+)(?P<mark>\s*[,;:\t]\s*|[.)]\s+|\s+)(?P<name>.+)")


def _in_order(numbered: list[tuple[Any, Any]], path: Path) -> list[str]:
    by_number = {int(number): str(name) for number, name in numbered}
    first = min(by_number, default=0)
    if first not in (0, 1) or sorted(by_number) != list(range(first, first + len(numbered))):
        raise GrowheadError(f"{path}: expected its classes to be numbered from 0 or 1, with no gap and no repeat.")
    return [by_number[number] for number in sorted(by_number)]


def _from_json(text: str, path: Path) -> list[str]:
    """A list, or an object from names to numbers, or from numbers to names."""
    try:
        value = json.loads(text)
        if isinstance(value, list):
            return [name if isinstance(name, str) else str(int(name)) for name in value]
        if all(isinstance(number, int) for number in value.values()):
            pairs = [(number, name) for name, number in value.items()]
        else:  # Keras's ImageNet index has [id, name]
            pairs = [(int(number), name[-1] if isinstance(name, list) else name) for number, name in value.items()]
    except (ValueError, TypeError, IndexError) as error:
        raise GrowheadError(f"{path}: expected a JSON list of names, or names with their numbers ({error}).") from None
    return _in_order(pairs, path)


def _unquoted(line: str) -> str:
    """As a spreadsheet saves one column."""
    bare = line.strip().rstrip(",;\t ")
    quoted = len(bare) > 1 and bare[0] + bare[-1] in ('""', "“”")
    return bare[1:-1].replace('""', '"') if quoted else bare


def _without_numbers(lines: list[str], path: Path) -> list[str]:
    """Names such as "1 euro" also start with a number. Numbering counts up from 0, or is set off by punctuation."""
    matches = [match for line in lines if (match := _NUMBERED.fullmatch(line))]
    numbers = sorted(int(match["number"]) for match in matches)
    punctuated = all(match["mark"].strip(" ") for match in matches)
    if numbers == list(range(len(lines))) or (punctuated and numbers == list(range(1, len(lines) + 1))):
        return _in_order([(match["number"], _unquoted(match["name"])) for match in matches], path)
    return lines


def read_class_names(location: str) -> list[str]:
    """One name to a line, perhaps after its number; or one line of names; or JSON. No file gives no names."""
    if not location:
        return []
    path = Path(location).expanduser()
    text = read_strictly(path, 8, "a file of class names").replace("\xa0", " ").strip()
    if re.match(r'\[\s*["\d\]]|\{', text) and text.endswith(("]", "}")):
        return _from_json(text, path)
    lines = list(filter(None, map(_unquoted, text.splitlines())))
    if not lines:
        raise GrowheadError(f"{path} names no class.")
    if len(lines) > 1:
        return _without_numbers(lines, path)
    delimiter = max(",;\t", key=text.count)
    return [name for name in next(csv.reader([text], delimiter=delimiter, skipinitialspace=True)) if name.strip()]
