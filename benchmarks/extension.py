"""What `learn --base_model` gains and loses, with no --test. Prints the table of docs/base_models.md.

python benchmarks/extension.py DATA CIFAR100.npz

DATA also holds small-base/base.keras, a small network for every tenth class of CIFAR-100, and its names.txt.
"""

from dataclasses import replace

import growhead
import numpy as np
from fields import IMAGENET, Bench, opened, parser_for, percent
from growhead.configs.benchmark import Benchmark
from growhead.configs.defaults import PRETRAINED_RESNET
from growhead.pipeline.benchmark.datasets import Dataset, load_dataset
from growhead.pipeline.data.examples import Examples
from growhead.pipeline.data.matching import split_by_model
from processes import heading, show

NOT_IN_IMAGENET = "brain buddha chandelier dolphin emu ewer gramophone helicopter joshua_tree mandolin"
CIFAR_PER_CLASS = 50
WAYS = {"best": {}, "fast": {"quality": "fast"}, "single_network": {"extension": "single_network"}}


def _first(examples: Examples, names: list[str]) -> Examples:
    chosen = examples.relabel(names)
    rows = [np.flatnonzero(chosen.labels == label)[:CIFAR_PER_CLASS] for label in range(len(names))]
    return chosen.select(np.concatenate(rows))


def _cell(before: float, old: float, new: float) -> str:
    return f"{percent(before - old)}, {percent(new)}"


def small_base(bench: Bench, cifar: Dataset, flags: dict) -> list[str]:
    folder, names = bench.data / "small-base", list(cifar.train.class_names)
    base = {"base_model": str(folder / "base.keras"), "class_names": str(folder / "names.txt"), "normalization": "unit"}
    old_test, added = _first(cifar.test, names[::10]), names[5::10]
    bench.learn(None, **base, **flags)
    before, alone = bench.accuracy(old_test), []
    for name in added:
        bench.learn(_first(cifar.train, [name]), more=True)
        alone.append([bench.accuracy(old_test), bench.accuracy(_first(cifar.test, [name]))])
        growhead.rollback(bench.scratch / "model")
    for name in added:
        bench.learn(_first(cifar.train, [name]), more=True)
    together = bench.accuracy(old_test), bench.accuracy(_first(cifar.test, added))
    return [_cell(before, *np.mean(alone, axis=0)), _cell(before, *together)]


def resnet(bench: Bench, flags: dict) -> list[str]:
    cells = []
    groceries = list(bench.photos("Groceries", "train").class_names)[::8][:10]
    for field, names in (("Caltech-101", NOT_IN_IMAGENET.split()), ("Groceries", groceries)):
        bench.learn(None, base_model=PRETRAINED_RESNET, **flags)
        old_test, _ = split_by_model(bench.photos(IMAGENET), bench.model.stage.manifest)
        before = bench.accuracy(old_test)
        splits = (bench.photos(field, split).relabel(names) for split in ("train", "test"))
        train, test = (replace(each, class_names=[f"new {name}" for name in names]) for each in splits)
        bench.learn(train, more=True)
        cells.append(_cell(before, bench.accuracy(old_test), bench.accuracy(test)))
    return cells


if __name__ == "__main__":
    parser = parser_for(__doc__)
    parser.add_argument("cifar")
    parser.add_argument("--rows", nargs="+", choices=WAYS, default=list(WAYS))
    options = parser.parse_args()
    cifar = load_dataset(Benchmark(dataset=options.cifar))
    with opened(options) as bench:
        heading(
            "Old classes lose, new reach",
            "Small, one class",
            "Small, ten",
            "ResNet-18, Caltech-101",
            "ResNet-18, groceries",
        )
        for label in options.rows:
            show(label, *small_base(bench, cifar, WAYS[label]), *resnet(bench, WAYS[label]))
