"""The `growhead` command: picks a command, reads its flags and reports failures in a line or two."""

import os
import runpy
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path

from ... import GrowheadError, __version__
from ...configs import flagfiles, flags
from ...configs.commands import Plugins
from ...configs.options import suggest
from ..console import FULL_DISK, notice
from . import helping
from .commands import COMMANDS, Command

HELP_FLAGS = {"-h", "--help", "--helpfull"}


def _load_plugins(texts: Sequence[str]) -> None:
    """Before the flags are read, since a plug-in's terms bring flags of their own."""
    arguments = [argument.text for argument in flagfiles.expand(texts)]
    for text, following in zip(arguments, [*arguments[1:], ""]):
        flag, equals, value = text.partition("=")
        if flag in ("--plugin", "-plugin"):
            plugin = value if equals else following
            if not Path(plugin).is_file():
                raise GrowheadError(f"--plugin: {plugin} does not exist.")
            runpy.run_path(plugin)


def _check_count(name: str, command: Command, positional: list[str]) -> None:
    words = command.arguments.split()
    required = [word for word in words if not word.startswith("[")]
    too_many = len(positional) > len(words) and not command.arguments.endswith("...")
    if len(positional) < len(required) or too_many:
        raise GrowheadError(f"{name} takes {command.arguments or 'only flags'}; received {positional}.")


def _dispatch(arguments: list[str]) -> None:
    if arguments == ["--version"]:
        return print(f"growhead {__version__}")
    if not arguments or arguments[0] in {*HELP_FLAGS, "help"}:
        return print(helping.overview())
    name, *rest = ["run", *arguments] if arguments[0].startswith("-") else arguments
    if name not in COMMANDS:
        raise GrowheadError(f"Unknown command {name!r}.{suggest(name, COMMANDS)} See growhead --help.")
    command = COMMANDS[name]
    if HELP_FLAGS.intersection(rest):
        return print(helping.command_help(name, command, full="--helpfull" in rest))
    _load_plugins(rest)
    given, positional = flags.parse(rest, (*command.groups, Plugins), command.ignored_in_files)
    _check_count(name, command, positional)
    return command.action(given, *positional)


@contextmanager
def _interruptible() -> Iterator[None]:
    """Ctrl-C and SIGTERM end as KeyboardInterrupt, even if an interrupted library reports an error of its own."""
    received = []

    def stop(number: int, frame: object) -> None:
        received.append(number)
        raise KeyboardInterrupt

    signal.signal(signal.SIGTERM, stop)
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:  # as it is for a shell's background jobs
        signal.signal(signal.SIGINT, stop)
    try:
        yield
    except Exception as error:
        if received:
            raise KeyboardInterrupt from error
        raise


def main(arguments: Sequence[str] | None = None) -> int:
    if arguments is None:
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")  # type: ignore[union-attr]
    try:
        with _interruptible() if arguments is None else nullcontext():
            _dispatch(list(sys.argv[1:] if arguments is None else arguments))
        sys.stdout.flush()
    except GrowheadError as error:
        notice(f"growhead: {error}")
        return 2
    except KeyboardInterrupt:
        notice("growhead: stopped. Finished work is kept; run the same command again to resume.")
        return 130
    except MemoryError as error:
        notice(f"growhead: out of memory. {error}")
        return 1
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        advice = "the disk is full; free some space and run again. " if error.errno in FULL_DISK else ""
        notice(f"growhead: {advice}{error}")
        return 1
    return 0
