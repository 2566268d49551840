"""Flagfiles: reading them as people type them, and writing them back."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from .. import GrowheadError
from .options import suggest
from .text import UNDECODED, read_text

RECIPES = Path(__file__).resolve().parent

_FLAG = re.compile(
    r"""(?:--?|[–—])(?P<name>[A-Za-z][\w-]*)
    (?:(?:\s*=\s*|\s+(?!--|\#|\\$))
       (?:"(?P<double>[^"]*)"|'(?P<single>[^']*)'|[“‘](?P<curly>[^”’]*)[”’]|(?P<bare>.*?)))??
    (?:\s+(?=--)|\s+\#.*$|\s+\\$|$)""",
    re.VERBOSE,
)


def _find(name: str, beside: Path) -> Path:
    for path in (beside / Path(name).expanduser(), Path(name), RECIPES / name, RECIPES / f"{name}.flags"):
        if path.is_file():
            return path.resolve()
    recipes = sorted(path.stem for path in RECIPES.glob("*.flags"))
    hint = suggest(Path(name).stem, recipes) or f" The recipes are {', '.join(recipes)}."
    raise GrowheadError(f"--flagfile: no file or recipe is called {name!r}.{hint}")


def _read(path: Path) -> list[str]:
    arguments = []
    for number, line in enumerate(read_text(path, 1, "a flagfile").splitlines(), 1):
        rest = line.strip()
        while rest and not rest.startswith(("#", "//")):
            if not (flag := _FLAG.match(rest)):
                raise GrowheadError(f"{path}, line {number}: expected --name=value, received {rest[:80]!r}.")
            values = [value for value in flag.group("double", "single", "curly", "bare") if value is not None]
            if UNDECODED in "".join(values):
                raise GrowheadError(f"{path}, line {number}: --{flag['name']} is not in UTF-8. Save the file so.")
            arguments.append("=".join([f"--{flag['name']}", *values]))
            rest = rest[flag.end() :]
    return arguments


class Argument(NamedTuple):
    text: str
    file: Path | None = None  # None on the command line

    @property
    def flag(self) -> str:
        return self.text.lstrip("-").partition("=")[0] if self.text.startswith("-") else ""


def expand(texts: Sequence[str], ignored: Sequence[str] = (), including: tuple[Path, ...] = ()) -> list[Argument]:
    """Puts each `--flagfile`'s flags in its place, apart from the `ignored` ones."""
    file = including[-1] if including else None
    expanded: list[Argument] = []
    remaining = iter(texts)
    for text in remaining:
        flag, equals, value = text.partition("=")
        if text == "--":
            return [*expanded, *map(Argument, [text, *remaining])]
        if flag in ("--flagfile", "-flagfile"):
            name = value if equals else next(remaining, "")
            path = _find(name, file.parent if file else Path())
            if path in including:
                raise GrowheadError(f"{path} includes itself.")
            wanted = [line for line in _read(path) if Argument(line).flag not in ignored]
            expanded += expand(wanted, ignored, (*including, path))
        elif flag.startswith("--"):
            expanded.append(Argument(f"--{flag[2:].replace('-', '_')}{equals}{value}", file))
        else:
            expanded.append(Argument(text, file))
    return expanded


def render(values: Mapping[str, Any]) -> str:
    def quoted(text: str) -> str:
        if re.fullmatch(r"[\w.,:/+@-]+", text):
            return text
        return f"'{text}'" if '"' in text else f'"{text}"'

    return "".join(f"--{name}={quoted(str(value))}\n" for name, value in values.items())
