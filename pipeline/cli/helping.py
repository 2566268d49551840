"""The text of `--help` and `--helpfull`."""

import inspect
import textwrap

from ...configs import flags
from ...configs.commands import Plugins
from .commands import FOR_BENCHMARKS, FOR_CHANGES, FOR_PHOTOS, Command

_FLAGFILE = flags.help_line("--flagfile=", "a file of flags or a recipe's name; later flags override it")
_SECTIONS = {"Your own photos": FOR_PHOTOS, "Changing a model without them": FOR_CHANGES, "Benchmarks": FOR_BENCHMARKS}


def overview() -> str:
    lines = ["growhead adds classes to an image classifier without its old training images."]
    for title, commands in _SECTIONS.items():
        lines.append(f"\n{title}")
        lines += [f"  {name:<9} {command.summary}" for name, command in commands.items()]
    lines.append("\nSee a command's flags with: growhead COMMAND --help")
    lines.append("Try: growhead learn pets photos/, or growhead run --flagfile=quickstart")
    return "\n".join(lines)


def _common_flags(name: str, command: Command) -> list[str]:
    by_flag: dict[str, str] = {}
    for group in command.groups:
        by_flag |= flags.help_lines(group, command.defaults)
    if not command.common:
        return ["", *by_flag.values()] if by_flag else []
    lines = ["", *(by_flag[flag] for flag in command.common)]
    if "output_dir" in command.common:
        lines.insert(1, _FLAGFILE)
    return [*lines, f"\nFor every flag: growhead {name} --helpfull"]


def _all_flags(command: Command) -> list[str]:
    lines = []
    for group in (*command.groups, Plugins):
        heading = (inspect.getdoc(group) or "").splitlines()[0]
        lines += [f"\n{heading}", *flags.help_lines(group, command.defaults).values()]
    lines.append(_FLAGFILE)
    for case, defaults in command.other_defaults.items():
        listed = " ".join(f"--{flag}={value}" for flag, value in defaults.items())
        lines.append("\n" + textwrap.fill(f"{case}, the defaults become {listed}", 110, break_on_hyphens=False))
    return lines


def command_help(name: str, command: Command, full: bool) -> str:
    usage = " ".join(filter(None, ["Usage: growhead", name, command.arguments, "[FLAGS]"]))
    return "\n".join([usage, command.summary, *(_all_flags(command) if full else _common_flags(name, command))])
