"""Notices and progress, on standard error or to a listener; and text that is safe to show."""

import errno
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from tqdm import tqdm

FULL_DISK = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)  # the errors that are reported as one


@dataclass
class Listener:
    """Takes the place of standard error."""

    notices: list[str] = field(default_factory=list)
    bar: tqdm | None = None

    def write(self, text: str) -> None:
        """A bar's drawing is dropped, since its figures can be read from it."""

    def flush(self) -> None:
        """There is nothing to flush."""


_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def reporting_to(listener: Listener) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def _is_unsafe(character: str) -> bool:
    is_control = (character < " " and character != "\n") or "\x7f" <= character <= "\x9f"
    return is_control or "\ud800" <= character <= "\udfff"


def printable(text: str) -> str:
    """Spells out control characters, so that a file's name cannot steer the terminal."""
    return "".join(ascii(character)[1:-1] if _is_unsafe(character) else character for character in text)


def notice(text: str) -> None:
    if listener := _listener.get():
        listener.notices.append(printable(text))
    elif sys.stderr.isatty():
        tqdm.write(printable(text), file=sys.stderr)
    else:  # redrawing bars would only clutter a log
        print(printable(text), file=sys.stderr)


def progress(label: str, total: int, unit: str, initial: int = 0, delay: float = 1) -> tqdm:
    listener = _listener.get()
    interval = 0.2 if sys.stderr.isatty() else 15
    bar = tqdm(
        desc=label,
        total=total,
        unit=unit,
        initial=initial,
        delay=delay,
        mininterval=interval,
        leave=False,
        file=listener,
    )
    if listener:
        listener.bar = bar
    return bar


def listing(names: Iterable[str], most: int = 8) -> str:
    quoted = [repr(name) for name in names]
    return ", ".join(quoted[:most]) + (f" and {len(quoted) - most} more" if len(quoted) > most else "")


def counted(count: int, noun: str) -> str:
    if count == 1:
        return f"1 {noun}"
    return f"{count} {noun}{'es' if noun.endswith('s') else 's'}"


def percent(fraction: float | None) -> str:
    return "-" if fraction is None else f"{100 * fraction:z.1f}"


def table(headers: Sequence[str], rows: Iterable[Sequence[Any]], text_columns: int = 1) -> str:
    from tabulate import tabulate  # a prediction does without it, and starts sooner

    cells = [[printable(str(cell)) for cell in row] for row in rows]
    alignment = ["left" if column < text_columns else "right" for column in range(len(headers))]
    return tabulate(cells, headers, disable_numparse=True, colalign=alignment if cells else None)


def csv_text(text: str) -> str:
    """Keeps a spreadsheet from running a cell as a formula."""
    return f"'{text}" if text.startswith(("=", "+", "-", "@", "\t", "\r")) else text
