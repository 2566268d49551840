"""Avalanche's LwF, or LwF + EWC: channels last, fused Adam, and no metrics or loggers."""

import os
import time

import torch
from avalanche.benchmarks import nc_benchmark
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

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        return AUGMENT(Image.fromarray(self.pixels[index])), self.targets[index]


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
data = torch.utils.data.ConcatDataset([Images(BATCH, 0), Images(BATCH * job.steps, CLASSES)])
data.targets = [label for part in data.datasets for label in part.targets]
benchmark = nc_benchmark(data, data, n_experiences=2, task_labels=False, shuffle=False)
workers = min(os.cpu_count() or 1, 12) if DEVICE == "cuda" else 0  # on a CPU they would only take its cores
for experience, epochs in zip(benchmark.train_stream, (1, job.runs + 1)):
    strategy.train_epochs = epochs
    strategy.train(experience, num_workers=workers, persistent_workers=workers > 0)
