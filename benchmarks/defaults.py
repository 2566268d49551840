"""The measurements behind `learn`'s default backbone, size and head. Prints a table of docs/photos.md.

    python benchmarks/defaults.py CALTECH_FOLDER CIFAR100.npz

It reads training images only: a third of each class is scored and the rest is learned.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from growhead.configs.benchmark import Benchmark
from growhead.configs.settings import ANALYTIC_BACKBONE, ANALYTIC_SIZE, Settings
from growhead.models.closed_form import HEADS, Head
from growhead.pipeline.components.features import Extractor, create_extractor
from growhead.pipeline.data.datasets import load_dataset
from growhead.pipeline.data.examples import Examples
from processes import heading, show

CANDIDATES = [
    *((ANALYTIC_BACKBONE, size) for size in (128, 192, 224)),
    ("hf://facebook/dinov2-small", 168),
]


def sample(dataset: str, every_nth_class: int) -> Examples:
    train = load_dataset(Benchmark(dataset=dataset)).train
    train = train.relabel(train.class_names[::every_nth_class])
    return train.select(np.flatnonzero(train.ranks(0) < 40))


def accuracies(head: Head, extractor: Extractor, data: Examples) -> str:
    """With all the photos, and with every second class cut to five."""
    features, ranks, labels = extractor(data), data.ranks(1), data.labels
    encoder = head.encoder(extractor.depth_widths, Settings.projection_width, 0)
    scored, found = ranks % 3 == 0, []
    for learned in (~scored, ~scored & ((labels % 2 == 0) | (ranks < 8))):
        statistics = head.statistics(encoder, features[learned], labels[learned], len(data.class_names))
        found.append(np.mean(head.readout(encoder, statistics)(features[scored]).argmax(1) == labels[scored]))
    return " / ".join(f"{100 * value:.1f}" for value in found)


def main(caltech: str, cifar: str) -> None:
    sets = {"Caltech-101": sample(caltech, 1), "CIFAR-100": sample(cifar, 4), "Digits": sample("digits", 1)}
    heading("Backbone", "px", "Head", *sets, "Images/s")
    for backbone, size in CANDIDATES:
        with tempfile.TemporaryDirectory() as folder:
            create_extractor(Settings(backbone=backbone, image_size=size), Path(folder))
            extractor = Extractor(Path(folder), size)
        began = time.perf_counter()
        speed = sum(len(extractor(data)) for data in sets.values()) / (time.perf_counter() - began)
        for name in HEADS if (backbone, size) == (ANALYTIC_BACKBONE, ANALYTIC_SIZE) else [Settings.head]:
            cells = (accuracies(HEADS[name], extractor, data) for data in sets.values())
            show(Path(backbone).name, size, name, *cells, f"{speed:.0f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
