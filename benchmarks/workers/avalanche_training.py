"""Avalanche's LwF, or LwF + EWC: channels last, fused Adam, and no metrics or loggers."""

import os
import time

import torch
from avalanche.benchmarks import benchmark_from_datasets
from avalanche.benchmarks.utils import as_classification_dataset
from avalanche.core import SupervisedPlugin
from avalanche.training.plugins import EvaluationPlugin, EWCPlugin
from avalanche.training.supervised import LwF
from job import BATCH, CLASSES, DEVIATION, MEAN, finish, images, job
from PIL import Image
from torch_network import DEVICE, Network, adam
from torchvision import transforms

AUGMENT = transforms.Compose(
    [
        transforms.RandomCrop(job.size, padding=job.size // 8),
        transforms.RandomHorizontalFlip(),
        transforms.ColorJitter(brightness=63 / 255, contrast=0.8),
        transforms.ToTensor(),
        transforms.Normalize(MEAN, DEVIATION),
    ]
)


class Images(torch.utils.data.Dataset):
    def __init__(self, count: int, first_label: int) -> None:
        self.pixels, labels = images(count, first_label)
        self.targets = labels.tolist()

    def __len__(self) -> int:
        return len(self.targets)

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int, int]:
        return AUGMENT(Image.fromarray(self.pixels[index])), self.targets[index], 0


class Stopwatch(SupervisedPlugin):
    speeds: list[float] = []

    def before_training_epoch(self, strategy: LwF, **_: object) -> None:
        self.began = time.perf_counter()

    def after_training_epoch(self, strategy: LwF, **_: object) -> None:
        strategy.loss.item()
        self.speeds.append(len(strategy.adapted_dataset) / (time.perf_counter() - self.began))
        if len(self.speeds) == job.runs + 2:
            finish(self.speeds)


network = Network()
plugins = [Stopwatch(), *([EWCPlugin(10.0, mode="online", decay_factor=1.0)] if job.ewc else [])]
strategy = LwF(
    model=network,
    optimizer=adam(network),
    criterion=torch.nn.CrossEntropyLoss(),
    alpha=1.0,
    temperature=2.0,
    train_mb_size=BATCH,
    device=DEVICE,
    plugins=plugins,
    evaluator=EvaluationPlugin(loggers=[]),
)
tasks = [as_classification_dataset(Images(n, i * CLASSES)) for i, n in enumerate((BATCH, BATCH * job.steps))]
workers = min(os.cpu_count() or 1, 12) if DEVICE == "cuda" else 0  # on a CPU they would only take its cores
for experience, epochs in zip(benchmark_from_datasets(train=tasks).train_stream, (1, job.runs + 1)):
    strategy.train_epochs = epochs
    strategy.train(experience, num_workers=workers, persistent_workers=workers > 0)
