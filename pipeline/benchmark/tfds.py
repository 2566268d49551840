"""Data sets from TensorFlow Datasets."""

import math
import os
import urllib.error
import urllib.request
from collections.abc import Iterator
from concurrent.futures import Future
from pathlib import Path
from threading import Thread
from typing import Any

from ... import GrowheadError
from ..cluster import chief_only
from ..console import notice
from ..data.examples import Examples
from ..data.inputs import as_sources, labelled
from ..data.sources import Excerpt
from ..startup import require_packages, start_keras

ANSWER_SECONDS = 5
MOST_DECODED_BYTES = 160 << 20  # CIFAR-100 stays in memory, since its tiny files would be slow to decode again
RECORD_HEADER, RECORD_FOOTER = 12, 4  # bytes around each record of a TFRecord file
INSTEAD = "Pass your own copy instead: --dataset=FOLDER (holding train/<class>/ and test/<class>/) or an .npz file."


def _answers(url: str) -> bool:
    """TFDS would retry for minutes. The thread bounds name look-ups, which ignore socket timeouts."""
    answer: Future[bool] = Future()

    def ask() -> None:
        try:
            urllib.request.urlopen(urllib.request.Request(url, method="HEAD"), timeout=ANSWER_SECONDS).close()
            answer.set_result(True)
        except OSError as error:
            answer.set_result(isinstance(error, urllib.error.HTTPError) and error.code in (405, 501))

    thread = Thread(target=ask, daemon=True)
    thread.start()
    thread.join(ANSWER_SECONDS)
    return answer.done() and answer.result()


@chief_only
def _prepare(builder: Any, name: str) -> None:
    url = next(iter(builder.url_infos or {}), None)
    if url and not _answers(url):
        raise GrowheadError(f"Cannot download the TFDS data set {name}: {url} does not answer.\n{INSTEAD}")
    notice(f"Downloading {name} to {builder.data_dir}.")
    try:
        builder.download_and_prepare()
    except Exception as error:  # downloads and dataset scripts share no error type
        raise GrowheadError(f"Cannot prepare the TFDS data set {name}: {error}\n{INSTEAD}") from error


def _excerpts(builder: Any, split: str, image_key: str, label_key: str) -> Iterator[tuple[Excerpt, int]]:
    """One pass over the shards, which notes where each encoded image lies and keeps none."""
    import tensorflow as tf

    wanted = {image_key: tf.io.FixedLenFeature((), "string"), label_key: tf.io.FixedLenFeature((), "int64")}
    for shard in map(Path, builder.info.splits[split].filepaths):
        records = tf.data.TFRecordDataset(str(shard))
        rows = records.map(lambda record: (record, tf.io.parse_single_example(record, wanted)), tf.data.AUTOTUNE)
        start = RECORD_HEADER
        for record, row in rows.as_numpy_iterator():
            yield Excerpt(shard, start + record.index(row[image_key]), len(row[image_key])), row[label_key]
            start += len(record) + RECORD_FOOTER + RECORD_HEADER


def _stays_on_disk(builder: Any, image: Any) -> bool:
    splits = builder.info.splits
    small = None not in image.shape and splits["train"].num_examples * math.prod(image.shape) <= MOST_DECODED_BYTES
    return not small and all(".tfrecord" in path.name and Path(path).exists() for path in splits["train"].filepaths)


def read_tfds(name: str) -> tuple[Examples, Examples | None]:
    """The training split, and the test or validation split if there is one with labels."""
    os.environ.setdefault("NO_GCE_CHECK", "true")  # or TensorFlow looks for cloud credentials
    require_packages("A TFDS data set", "tensorflow", "tensorflow_datasets")
    start_keras()  # quietly, before TFDS starts TensorFlow loudly
    import tensorflow_datasets as tfds

    try:
        builder = tfds.builder(name)
    except (tfds.core.DatasetNotFoundError, ValueError):
        raise GrowheadError(
            f"--dataset: {name!r} is not a folder or a file in {Path.cwd()}, nor digits, nor a TFDS name."
        ) from None
    if not builder.is_prepared():
        _prepare(builder, name)
    keys, splits = builder.info.supervised_keys or ("image", "label"), builder.info.splits
    features = builder.info.features
    if "train" not in splits or not isinstance(dict(features).get(keys[1]), tfds.features.ClassLabel):
        raise GrowheadError(f"--dataset: {name} lacks class labels or a train split.")

    def read(split: str) -> Examples | None:
        if isinstance(features[keys[0]], tfds.features.Image) and _stays_on_disk(builder, features[keys[0]]):
            sources, labels = zip(*_excerpts(builder, split, *keys))
        else:
            rows = tfds.as_numpy(builder.as_dataset(split=split, shuffle_files=False))
            images, labels = zip(*((row[keys[0]], row[keys[1]]) for row in rows))
            sources = tuple(as_sources(images))
        return labelled(sources, labels, features[keys[1]].names) if max(labels) >= 0 else None  # -1 hides a label

    if not (train := read("train")):
        raise GrowheadError(f"--dataset: {name} has no labels in its train split.")
    others = (read(split) for split in ("test", "validation") if split in splits)
    return train, next(filter(None, others), None)
