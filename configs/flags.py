"""absl flags to and from option dataclasses."""

import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any

from absl import flags

from .. import GrowheadError
from . import flagfiles, registry
from .options import Options, refuse_unknown

_DEFINERS: dict[type, Any] = {
    bool: flags.DEFINE_bool,
    int: flags.DEFINE_integer,
    float: flags.DEFINE_float,
    str: flags.DEFINE_string,
    tuple: flags.DEFINE_multi_string,
}


def parse(
    arguments: Sequence[str], *groups: type[Options], ignored_in_files: Sequence[str] = ()
) -> tuple[dict[str, Any], list[str]]:
    """The flags that were given, and the positional arguments."""
    values = flags.FlagValues()
    for field in (field for group in groups for field in fields(group)):
        _DEFINERS[type(field.default)](field.name, None, field.metadata["help"], flag_values=values)
    try:
        _, *positional = values(["growhead", *flagfiles.expand(arguments, ignored_in_files)])
    except flags.UnrecognizedFlagError as error:
        refuse_unknown([error.flagname], *groups)
        raise
    except flags.Error as error:
        raise GrowheadError(f"Bad {error}.") from None
    return {name: values[name].value for name in values if values[name].present}, positional


def gather(given: Mapping[str, Any], *groups: type[Options], ignored_in_files: Sequence[str] = ()) -> dict[str, Any]:
    """A Python call's keywords, laid over those of its `flagfile` keyword."""
    keywords = dict(given)
    flagfile = keywords.pop("flagfile", None)
    refuse_unknown(keywords, *groups)
    arguments = [f"--flagfile={flagfile}"] if flagfile else []
    return parse(arguments, *groups, ignored_in_files=ignored_in_files)[0] | registry.name_models(keywords)


def describe(groups: Sequence[type[Options]], defaults: Mapping[str, Any]) -> str:
    lines = []
    for field in (field for group in groups for field in fields(group)):
        default = defaults.get(field.name, field.default)
        choices = field.metadata["choices"]
        text = field.metadata["help"] + (f": {', '.join(choices)}" if choices else "")
        flag = f"  --{field.name}={'' if default == () else default}"
        lines.append(textwrap.fill(text, 110, initial_indent=f"{flag:<31} ", subsequent_indent=" " * 32))
    return "\n".join(lines)
