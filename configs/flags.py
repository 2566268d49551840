"""A command line, or a Python call's keywords, as checked flags."""

import os
import textwrap
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import fields
from typing import Any

from absl import flags as absl_flags

from .. import GrowheadError
from . import flagfiles, registry
from .flagfiles import Argument
from .options import Options, suggest
from .settings import RetentionSettings, weight_flag

Groups = Sequence[type[Options]]

STORED_CONFIG = "config.flags"
_CHOOSE_METHOD = {"method", "methods", "row"}
_DEFINERS: dict[type, Any] = {
    bool: absl_flags.DEFINE_bool,
    int: absl_flags.DEFINE_integer,
    float: absl_flags.DEFINE_float,
    str: absl_flags.DEFINE_string,
    tuple: absl_flags.DEFINE_multi_string,
}


class Given(dict[str, Any]):
    """The flags that were given. Those in `shared` come from a file that serves several methods."""

    shared: Collection[str] = ()

    @property
    def deliberate(self) -> dict[str, Any]:
        """The flags that must take effect."""
        return {name: value for name, value in self.items() if name not in self.shared}

    def over(self, defaults: Mapping[str, Any]) -> "Given":
        filled = Given({**defaults, **self})
        filled.shared = {*self.shared, *(defaults.keys() - self.keys())}
        return filled


def flag_types(groups: Groups) -> dict[str, type]:
    types = {flag.name: type(flag.default) for group in groups for flag in fields(group)}
    if RetentionSettings in groups:
        types |= dict.fromkeys(map(weight_flag, registry.term_names()), float)
    return types


def _refuse_unknown(names: Iterable[str], groups: Groups) -> None:
    known = flag_types(groups)
    for name in names:
        if name not in known:
            raise GrowheadError(f"Unknown flag --{name}.{suggest(name, known, '--')}")


def _shared_flags(arguments: Sequence[Argument], keywords: Collection[str], known: Collection[str]) -> set[str]:
    """A recipe or a stored config serves any method. So does a user's own file, once another method is laid over it."""
    files = {}
    for argument in arguments:
        name = argument.flag if argument.flag in known else argument.flag.removeprefix("no")
        files[name] = argument.file
    files |= dict.fromkeys(keywords)
    overridden = any(name in files and files[name] is None for name in _CHOOSE_METHOD)
    shared = set()
    for name, file in files.items():
        general = file and (file.parent == flagfiles.RECIPES or file.name == STORED_CONFIG)
        if general or (file and (overridden or name.endswith("_weight"))):
            shared.add(name)
    return shared


def parse(
    texts: Sequence[str], groups: Groups, ignored_in_files: Sequence[str] = (), keywords: Mapping[str, Any] = {}
) -> tuple[Given, list[str]]:
    """The flags, with `keywords` laid over them, and the positional arguments. Bad values are refused."""
    types = flag_types(groups)
    values = absl_flags.FlagValues()
    for name, kind in types.items():
        _DEFINERS[kind](name, None, "", flag_values=values)
    arguments = flagfiles.expand(texts, ignored_in_files)
    try:
        _, *positional = values(["growhead", *(argument.text for argument in arguments)])
    except absl_flags.UnrecognizedFlagError as error:
        _refuse_unknown([error.flagname], groups)
        raise
    except absl_flags.Error as error:
        raise GrowheadError(f"Bad {error}.") from None
    given = Given({name: values[name].value for name in values if values[name].present})
    given.update(keywords)
    given.shared = _shared_flags(arguments, keywords, types)
    for group in groups:
        group.pick(given)
    return given, positional


def gather(keywords: Mapping[str, Any], groups: Groups, ignored_in_files: Sequence[str] = ()) -> Given:
    """A Python call's keywords, laid over those of its `flagfile` keyword. A keyword that is None was not given."""
    flags = {name: value for name, value in keywords.items() if value is not None}
    flagfile = flags.pop("flagfile", None)
    _refuse_unknown(flags, groups)
    for name, value in flags.items():
        if hasattr(value, "get_weights"):
            flags[name] = registry.name_model(value)
        elif isinstance(value, os.PathLike):
            flags[name] = os.fspath(value)
    texts = [f"--flagfile={flagfile}"] if flagfile else []
    return parse(texts, groups, ignored_in_files, flags)[0]


def help_line(flag: str, text: str) -> str:
    return textwrap.fill(text, 110, initial_indent=f"  {flag:<29} ", subsequent_indent=" " * 32)


def help_lines(group: type[Options], defaults: Mapping[str, Any]) -> dict[str, str]:
    """By flag. `defaults` holds those that differ from the group's own."""
    lines = {}
    for flag in fields(group):
        default = defaults.get(flag.name, flag.default)
        text = flag.metadata["help"]
        if choices := flag.metadata["choices"]:
            text += f" ({', '.join(choices)})"
        usage = (
            f"--{flag.name}"
            if default is False
            else f"--[no]{flag.name}"
            if default is True
            else f"--{flag.name}={'' if default == () else default}"
        )
        lines[flag.name] = help_line(usage, text)
    if group is RetentionSettings:
        lines["weights"] = help_line("--TERM_weight=", "the weight of a term in --method; each has its own default")
    return lines
