"""Data sets from TensorFlow Datasets."""

import os
import urllib.error
import urllib.request
from concurrent.futures import Future
from pathlib import Path
from threading import Thread
from typing import Any

from ... import GrowheadError
from ..console import notice
from .examples import Examples
from .inputs import as_sources, labelled

ANSWER_SECONDS = 5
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


def _prepare(builder: Any, name: str) -> None:
    url = next(iter(builder.url_infos or {}), None)
    if url and not _answers(url):
        raise GrowheadError(f"Cannot download the TFDS data set {name}: {url} does not answer.\n{INSTEAD}")
    notice(f"Downloading {name} to {builder.data_dir}.")
    try:
        builder.download_and_prepare()
    except Exception as error:  # downloads and dataset scripts share no error type
        raise GrowheadError(f"Cannot prepare the TFDS data set {name}: {error}\n{INSTEAD}") from error


def read_tfds(name: str) -> tuple[Examples, Examples]:
    os.environ.setdefault("NO_GCE_CHECK", "true")  # or TensorFlow looks for cloud credentials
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
    test = next((split for split in ("test", "validation") if split in splits), None)
    if "train" not in splits or not test or not isinstance(dict(features).get(keys[1]), tfds.features.ClassLabel):
        raise GrowheadError(f"--dataset: {name} lacks class labels, a train split, or a test or validation split.")

    def read(split: str) -> Examples:
        rows = list(tfds.as_numpy(builder.as_dataset(split=split, shuffle_files=False)))
        images, labels = ([row[key] for row in rows] for key in keys)
        return labelled(as_sources(images), labels, features[keys[1]].names)

    return read("train"), read(test)
