import shutil
from functools import partial

import growhead
import growhead.pipeline.training
import pytest
from growhead.configs import registry
from growhead.pipeline.cli.main import main
from helpers import DIGITS, TINY, linked_environment, write_photos
from hypothesis import settings
from tiny_transformers import SIZE, write_transformer

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def isolated(tmp_path_factory, monkeypatch):
    # Shared, so that Matplotlib lists the fonts only once.
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "cache"))
    yield
    for table in (registry.TERMS, registry.HEADS, registry.BACKBONES):
        table.clear()


@pytest.fixture
def cli(capsys):
    def invoke(*arguments, status=0):
        capsys.readouterr()
        code = main([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        assert code == status, printed.err
        return printed

    return invoke


@pytest.fixture(scope="session")
def three_colours(tmp_path_factory):
    folder = tmp_path_factory.mktemp("three_colours")
    growhead.learn(folder / "model", write_photos(folder / "photos", ["red", "green", "blue"]), **TINY)
    return folder / "model"


@pytest.fixture
def model(three_colours, tmp_path):
    """An analytic model of red, green and blue that a test may change."""
    return shutil.copytree(three_colours, tmp_path / "model")


@pytest.fixture(scope="session")
def learn(tmp_path_factory):
    """Like `growhead.learn`, on a tiny transformer, with which a new model takes no time."""
    backbone = write_transformer(tmp_path_factory.mktemp("tiny"), "dinov2")
    return partial(growhead.learn, backbone=backbone, image_size=SIZE)


@pytest.fixture(scope="session")
def finished_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished") / "run"
    growhead.run(folder, **DIGITS, method="predkd+ewc", fisher_examples=20)
    return folder


@pytest.fixture(scope="session")
def python_without_tensorflow(tmp_path_factory):
    """A new environment that holds every package of this one except TensorFlow's."""
    home = tmp_path_factory.mktemp("no_tensorflow")
    return linked_environment(home, lambda name: not name.startswith(("tensorflow", "tf2onnx", "keras_cv")))
