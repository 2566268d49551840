"""What several commands print."""

import json
from pathlib import Path
from typing import Any

from .. import machine
from ..console import counted, listing, notice, printable


def path_of(argument: str) -> Path:
    return Path(argument).expanduser()


def print_text(text: str) -> None:
    print(printable(text))


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=1))


def print_classes(model: str, classes: list[str]) -> None:
    print_text(f"{model} now knows {counted(len(classes), 'class')}: {listing(classes)}.")


def print_old_images(what: str) -> None:
    if what:
        print(f"This model is not free of rehearsal: its method {what}.")


def mention_unused_gpu() -> None:
    if machine.has_nvidia_driver() and not machine.has_cuda_libraries():
        notice(machine.GPU_ADVICE)
