"""When two class names are the same, and when they only look it."""

import re
import unicodedata
from collections.abc import Sequence

from ... import GrowheadError
from ...configs.settings import FIRST_HEAD


def tidy(name: str) -> str:
    """Unicode form and outer spaces depend on the system that saved a name, not on the user's meaning."""
    cleaned = unicodedata.normalize("NFC", name).strip()
    if not cleaned or any(unicodedata.category(c) in ("Cc", "Cs") for c in cleaned):
        raise GrowheadError(f"Expected a class name of printable UTF-8 text, received {name!r}. Rename it.")
    return cleaned


def qualified(name: str, head: str) -> str:
    """Two heads may have a class of the same name, so a model lists it as head/name."""
    return name if head == FIRST_HEAD else f"{head}/{name}"


def unqualified(name: str, head: str) -> str:
    return name if head == FIRST_HEAD else name.removeprefix(f"{head}/")


def _skeleton(name: str) -> str:
    visible = "".join(c for c in unicodedata.normalize("NFKC", name) if unicodedata.category(c) != "Cf")
    # Between digits a separator carries meaning: 1-11 is not 11-1.
    return re.sub(r"(?<!\d)_|_(?!\d)", "", re.sub(r"(?<=\w)[\s_-]+(?=\w)", "_", visible.casefold()))


def look_alikes(names: Sequence[str], known: Sequence[str]) -> dict[str, str]:
    """Each name that is not known, but matches a known or earlier one apart from case and spacing."""
    first = {_skeleton(name): name for name in reversed([*known, *names])}
    exact = set(known)
    matches = {name: first[_skeleton(name)] for name in names if name not in exact}
    return {name: match for name, match in matches.items() if match != name}


def refuse_look_alikes(names: Sequence[str], known: Sequence[str]) -> None:
    if pairs := look_alikes(names, known):
        described = ", ".join(f"{name!r} and {match!r}" for name, match in pairs.items())
        raise GrowheadError(
            f"{described} differ only by case, spacing or Unicode form. If they are one class, use the second "
            "spelling. If they are two, pass --allow_similar_names."
        )
