import doctest
import inspect
import typing

import growhead
import keras
import pytest
from growhead.configs import commands, registry
from growhead.models import head
from growhead.pipeline.api import keywords
from helpers import pictures, write_photos
from PIL import Image

FUNCTIONS = {name: value for name in growhead.__all__ if inspect.isfunction(value := getattr(growhead, name))}
METHODS = ("predict", "probabilities", "evaluate", "explain", "export")
DOCUMENTED = FUNCTIONS | {name: getattr(growhead.Model, name) for name in METHODS} | {"grow": head.grow}
PETS = {"cat": "red", "dog": "blue"}


@pytest.mark.parametrize("name", DOCUMENTED)
def test_each_docstring_describes_every_argument_and_its_example_runs(name, learn, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    learn("pets", write_photos(tmp_path / "first", PETS, 8))
    learn("other_site", write_photos(tmp_path / "march", {"rabbit": "green"}, 8))
    write_photos(tmp_path / "test", PETS, 5, seed=1)
    (tmp_path / "new_photos").mkdir()
    for pet, colour in PETS.items():
        for index, picture in enumerate(pictures(colour, 2, seed=2)):
            Image.fromarray(picture).save(f"new_photos/{pet}_{index}.png")

    text = inspect.getdoc(DOCUMENTED[name])
    assert all(f"{each}:" in text for each in inspect.signature(DOCUMENTED[name]).parameters if each != "self")
    example = doctest.DocTestParser().get_doctest(
        text, {"growhead": growhead, "keras": keras, **DOCUMENTED}, name, "", 0
    )
    failed, attempted = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(example)
    assert attempted and not failed


@pytest.mark.parametrize(
    ("function", "more", "groups"),
    [
        (growhead.learn, keywords.LearnKeywords, commands.LEARN_GROUPS),
        (growhead.run, keywords.RunKeywords, commands.RUN_GROUPS),
        (growhead.sweep, keywords.SweepKeywords, commands.SWEEP_GROUPS),
    ],
)
def test_an_editor_is_offered_exactly_the_commands_flags(function, more, groups):
    offered = {*inspect.signature(function).parameters, *typing.get_type_hints(more)}
    flags = {name for group in groups for name in group.names()} | {f"{t}_weight" for t in registry.BUILT_IN_TERMS}
    assert offered - {"model", "photos", "more_flags", "flagfile"} == flags


def test_help_opens_with_few_flags_and_shows_the_defaults_that_are_used(cli):
    short, full = cli("learn", "--help").out, cli("learn", "--helpfull").out
    assert "--quality" in short and short.count("\n  --") < 10
    assert all(flag in full for flag in ("--epochs=10 ", "--batch_size=32 ", "--learning_rate=0.0001 "))
