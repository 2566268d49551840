import tracemalloc

import growhead
import numpy as np
import pytest
import tensorflow as tf
from growhead.configs.benchmark import Benchmark
from growhead.pipeline.benchmark import tfds
from growhead.pipeline.benchmark.datasets import load_dataset
from growhead.pipeline.data import reading
from growhead.pipeline.data.sources import Excerpt
from growhead.pipeline.training import feed
from helpers import TINY, assert_close, pictures, weights_of, write_photos


def test_streamed_training_equals_training_in_memory(tmp_path, monkeypatch):
    photos = write_photos(tmp_path / "p", ["red", "green"], 30)
    options = TINY | {"method": "predkd+ewc", "epochs": 2, "batch_size": 8, "fisher_examples": 8}
    growhead.learn(tmp_path / "held", photos, **options)
    for module, name in ((reading, "KEPT_BYTES"), (feed, "KEPT_BYTES"), (feed, "WINDOW_BYTES")):
        monkeypatch.setattr(module, name, 3 * 16 * 16 * 33)  # windows of four steps, and then two
    growhead.learn(tmp_path / "streamed", photos, **options)
    assert_close(*(weights_of(tmp_path / name / "versions/001") for name in ("held", "streamed")), 0)


def test_memory_grows_by_bookkeeping_only(model, tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "KEPT_BYTES", 0)
    opened, peaks = growhead.load(model), []
    for count in (600, 2400):
        photos = write_photos(tmp_path / str(count), ["red"], count)
        tracemalloc.start()
        opened.evaluate(photos)
        assert sum(1 for _ in opened.predictions(photos)) == count
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert (peaks[1] - peaks[0]) / 1800 < 3 * 16 * 16 + 4 * 224  # less than a photo's pixels and features


def test_a_data_set_is_predicted_as_it_is_read(model):
    read = []

    def images():
        for index in range(10_000):
            read.append(index)
            yield pictures("red", 1)[0]

    dataset = tf.data.Dataset.from_generator(images, output_signature=tf.TensorSpec((24, 24, 3), "uint8"))
    assert next(growhead.load(model).predictions(dataset)).label == "red" and len(read) < 1000


@pytest.mark.filterwarnings("ignore")
def test_a_large_tfds_set_stays_in_its_shards(tmp_path, monkeypatch):
    import tensorflow_datasets

    images = np.concatenate([pictures("red", 5), pictures("blue", 5)])
    kinds = tensorflow_datasets.features

    class MadeUpColours(tensorflow_datasets.core.GeneratorBasedBuilder):
        VERSION = tensorflow_datasets.core.Version("1.0.0")

        def _info(self):
            features = {"image": kinds.Image(shape=(24, 24, 3)), "label": kinds.ClassLabel(names=["red", "blue"])}
            return tensorflow_datasets.core.DatasetInfo(builder=self, features=kinds.FeaturesDict(features))

        def _split_generators(self, downloads):
            return {name: self._generate_examples(name) for name in ("train", "test", "validation")}

        def _generate_examples(self, split):
            for index, image in enumerate(images):
                yield index, {"image": image, "label": -1 if split == "test" else index // 5}

    builder = MadeUpColours(data_dir=tmp_path)
    monkeypatch.setattr("tensorflow_datasets.core.utils.gcs_utils._is_gcs_disabled", True)
    builder.download_and_prepare()
    monkeypatch.setattr(tensorflow_datasets, "builder", lambda name: builder)
    held = load_dataset(Benchmark("made_up_colours"))
    monkeypatch.setattr(tfds, "MOST_DECODED_BYTES", 0)
    streamed = load_dataset(Benchmark("made_up_colours"))
    assert all(isinstance(source, Excerpt) for source in [*streamed.train.sources, *streamed.test.sources])
    for side in (held.train, streamed.train, streamed.test):
        found = sorted((label, image.tobytes()) for label, image in zip(side.labels, side.pixels(24)))
        assert found == sorted((index // 5, image.tobytes()) for index, image in enumerate(images))
