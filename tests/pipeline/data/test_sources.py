import os
import socket
import unicodedata

import numpy as np
import pytest
import tensorflow as tf
from growhead import GrowheadError
from growhead.configs.benchmark import Benchmark
from growhead.pipeline.benchmark.datasets import load_dataset, split_classes
from growhead.pipeline.data import reading
from growhead.pipeline.data.inputs import as_examples
from growhead.pipeline.data.names import look_alikes, tidy
from growhead.pipeline.data.sources import Decoded
from growhead.pipeline.store.manifest import PixelFormat
from helpers import pictures, write_photos
from hypothesis import given
from hypothesis import strategies as st

X = np.concatenate([pictures("blue", 4), pictures("red", 4)])
Y = np.repeat([0, 1], 4)


def readable(examples):
    return reading.read(examples, 24, PixelFormat())


def assert_is_the_sample(examples):
    assert list(examples.class_names) == ["blue", "red"]
    np.testing.assert_array_equal(examples.labels, Y)
    np.testing.assert_array_equal(readable(examples).pixels(24), X)


def test_a_messy_folder_reads_like_a_clean_one(tmp_path, capsys):
    root = write_photos(tmp_path / "photos", ["blue", "red"], 4)
    for litter in (".DS_Store", "red/._a.jpg", "__MACOSX/red/a.jpg", "red/Thumbs.db", ".ipynb_checkpoints/a.png"):
        (root / litter).parent.mkdir(parents=True, exist_ok=True)
        (root / litter).write_text("litter")
    (root / "red" / "夏").mkdir()
    (root / "red" / "holiday_0_3.png").rename(root / "red" / "夏" / "写真.JPG")
    (root / "red" / "loop").symlink_to(root / "red")
    os.mkfifo(root / "red" / "pipe")
    (root / "red" / "cut.png").write_bytes((root / "red" / "holiday_0_0.png").read_bytes()[:200])
    assert_is_the_sample(readable(as_examples(root)))
    assert [line.split(":")[0] for line in capsys.readouterr().err.splitlines()] == [f"Skipped {root}/red/cut.png"]


def test_photos_past_the_memory_budget_are_read_again(tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "KEPT_BYTES", 3 * 24 * 24 * 3)
    examples = readable(as_examples(write_photos(tmp_path / "p", ["blue", "red"], 4)))
    assert sum(isinstance(source, Decoded) for source in examples.sources) == 3
    assert_is_the_sample(examples)


def test_arrays_and_tf_datasets():
    names, dataset = ["blue", "red"], tf.data.Dataset.from_tensor_slices((X, Y))
    for data in ((X, Y), (list(X), Y[:, None]), (X / 255, np.eye(2)[Y]), dataset, dataset.batch(3)):
        assert_is_the_sample(as_examples(data, names))
    assert_is_the_sample(as_examples((X, np.array(names)[Y])))
    for data, message in (((X, Y[:3]), "one label for each"), (dataset.repeat(), "repeats"), ((X, Y + 1), "named")):
        with pytest.raises(GrowheadError, match=message):
            as_examples(data, names)


@given(st.text(st.characters(categories=["Lu", "Ll"], max_codepoint=0x12F), min_size=2, max_size=8))
def test_a_name_is_recognised_through_case_spacing_and_form(name):
    assert tidy(f" {unicodedata.normalize('NFD', name)} ") == name
    for variant in (name.lower(), f"{name[0]} {name[1:]}", f"{name[0]}_{name[1:]}", f"{name}\u200b"):
        assert variant == name or look_alikes([variant], [name]) == {variant: name}


def test_different_names_stay_different():
    assert look_alikes(["1-11", "11-1", "C++", "C", "A+", "A-", "cafe", "café"], []) == {}


def test_npz_folders_and_validation(tmp_path):
    np.savez(tmp_path / "d.npz", x_train=X, y_train=Y, x_test=X[::2], y_test=Y[::2], class_names=["blue", "red"])
    for split in ("train", "test"):
        write_photos(tmp_path / "d" / split, ["blue", "red"], 4)
    for name in ("d.npz", "d"):
        assert_is_the_sample(load_dataset(Benchmark(tmp_path / name)).train)
    validated = load_dataset(Benchmark(tmp_path / "d", validation=0.25))
    assert (len(validated.train), len(validated.test)) == (6, 2)
    assert all("train" in path.parts and path not in validated.train.sources for path in validated.test.sources)


def test_the_seed_shuffles_classes():
    benchmark = Benchmark("digits", "4,2x3")
    first, second = (split_classes(load_dataset(benchmark), benchmark, seed) for seed in (0, 1))
    assert [len(task) for task in first] == [4, 3, 3] and first != second
    assert sorted(sum(first, [])) == list("0123456789")


@pytest.fixture(scope="module")
def toy_builder():
    import tensorflow_datasets as tfds

    class GrowheadToy(tfds.core.GeneratorBasedBuilder):
        VERSION = tfds.core.Version("1.0.0")

        def _info(self):
            features = {"image": tfds.features.Image(), "label": tfds.features.ClassLabel(names=["blue", "red"])}
            return tfds.core.DatasetInfo(
                builder=self, features=tfds.features.FeaturesDict(features), supervised_keys=("image", "label")
            )

        def _split_generators(self, downloads):
            return {split: self._generate_examples() for split in ("train", "test")}

        def _generate_examples(self):
            yield from enumerate({"image": image, "label": label} for image, label in zip(X, Y))

    return GrowheadToy


def test_a_prepared_tfds_data_set(toy_builder, tmp_path, monkeypatch):
    monkeypatch.setattr("tensorflow_datasets.core.constants.DATA_DIR", str(tmp_path))
    toy_builder().download_and_prepare()
    train = load_dataset(Benchmark("growhead_toy")).train
    found = {(train.class_names[label], image.tobytes()) for label, image in zip(train.labels, train.pixels(24))}
    assert found == {(["blue", "red"][label], image.tobytes()) for label, image in zip(Y, X)}


def test_tfds_gives_up_on_a_silent_server_and_shows_the_way(toy_builder, tmp_path, monkeypatch):
    monkeypatch.setattr("tensorflow_datasets.core.constants.DATA_DIR", str(tmp_path))
    monkeypatch.setattr("growhead.pipeline.benchmark.tfds.ANSWER_SECONDS", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setattr(toy_builder, "url_infos", {f"http://127.0.0.1:{silent.getsockname()[1]}/": None})
        with pytest.raises(GrowheadError, match="--dataset=FOLDER"):
            load_dataset(Benchmark("growhead_toy"))
