"""What the benchmarks of accuracy on photos share: three fields, and features that are computed once."""

import argparse
import pickle
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import growhead
import numpy as np
from growhead.configs.flags import Given
from growhead.pipeline.console import Listener, reporting_to
from growhead.pipeline.data import reading
from growhead.pipeline.data.examples import Examples
from growhead.pipeline.data.inputs import as_examples
from growhead.pipeline.inference.classifier import Outputs
from growhead.pipeline.inference.measuring import Answers, answer
from growhead.pipeline.learning import learn_photos
from growhead.pipeline.networks.features import FeatureCache

FIELDS = {"Groceries": "grocery", "Tiles": "tiles", "Caltech-101": "caltech101"}
IMAGENET = "imagenet-sample"


def parser_for(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help=f"a folder with {', '.join(FIELDS.values())} and {IMAGENET}")
    parser.add_argument("--features", type=Path, help="a file that keeps the features from one call to the next")
    return parser


def pair(examples: Examples) -> tuple[list, list[str]]:
    return list(examples.sources), [examples.class_names[label] for label in examples.labels]


def percent(fraction: float | None) -> str:
    return "-" if fraction is None else f"{100 * fraction:z.1f}"


class Bench:
    def __init__(self, data: Path, scratch: Path, cache: FeatureCache) -> None:
        self.data, self.scratch, self.cache = data, scratch, cache

    def photos(self, field: str, split: str = "") -> Examples:
        return as_examples(self.data / FIELDS.get(field, field) / split, purpose=None)

    def learn(self, photos: Examples | None, more: bool = False, **flags: object) -> growhead.LearnResult:
        """Into a new model or, with `more`, into the last one."""
        if not more:
            shutil.rmtree(self.scratch / "model", ignore_errors=True)
        result = learn_photos(self.scratch / "model", photos and pair(photos), Given(flags), cache=self.cache)
        self.model = growhead.load(self.scratch / "model")
        return result

    def outputs(self, photos: Examples) -> Outputs:
        classifier = self.model.classifier
        readable = reading.read(photos, classifier.image_sizes[0], classifier.manifest.pixel_format)
        return classifier.on_examples(readable, self.cache)

    def rejected(self, photos: Examples, rate: float = 0.0) -> float:
        return float(np.mean(self.model.classifier.is_unknown(self.outputs(photos), rate)))

    def answers(self, photos: Examples) -> Answers:
        return answer(self.model.classifier, photos.relabel(self.model.classes), self.cache)

    def accuracy(self, photos: Examples) -> float:
        return float(self.answers(photos).correct.mean())


@contextmanager
def opened(options: argparse.Namespace) -> Iterator[Bench]:
    kept = options.features
    cache = pickle.loads(kept.read_bytes()) if kept and kept.exists() else FeatureCache(4096)
    try:
        with tempfile.TemporaryDirectory() as scratch, reporting_to(Listener()):
            yield Bench(options.data, Path(scratch), cache)
    finally:
        if kept:
            kept.write_bytes(pickle.dumps(cache))
