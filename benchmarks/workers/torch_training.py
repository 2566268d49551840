"""A hand-tuned PyTorch step: compiled, with data and augmentation on the device, and CUDA graphs on a GPU."""

import copy
import time

import torch
from job import BATCH, CLASSES, DEVIATION, MEAN, finish, images, job
from torch.nn import functional
from torch_network import DEVICE, Network, adam

student = Network()
teacher = copy.deepcopy(student).eval().requires_grad_(False)
fisher = [torch.rand_like(weight) for weight in teacher.parameters()]
optimizer = adam(student)
pixels, labels = (torch.from_numpy(array).to(DEVICE) for array in images(BATCH * job.steps, 0))
mean, deviation, luma = (torch.tensor(v, device=DEVICE) for v in (MEAN, DEVIATION, (0.299, 0.587, 0.114)))


def augment(batch: torch.Tensor, draws: torch.Tensor) -> torch.Tensor:
    pad, steps = job.size // 8, torch.arange(job.size, device=DEVICE)
    rows, columns = ((draws[:, n, None] * (2 * pad + 1)).long() + steps for n in (0, 1))
    columns = torch.where(draws[:, 2:3] < 0.5, columns, columns.flip(1))
    padded = functional.pad(batch / 255, (0, 0, pad, pad, pad, pad))
    x = padded[torch.arange(BATCH, device=DEVICE)[:, None, None], rows[:, :, None], columns[:, None]]
    brightness, contrast = (1 + (2 * draws[:, n, None, None, None] - 1) * r for n, r in ((3, 63 / 255), (4, 0.8)))
    x = (x * brightness).clamp(max=1)
    x = (x * contrast + (x * luma).sum(3, keepdim=True).mean((1, 2), keepdim=True) * (1 - contrast)).clamp(0, 1)
    return ((x - mean) / deviation).permute(0, 3, 1, 2)


@torch.compile(mode="reduce-overhead" if DEVICE == "cuda" else "default")
def loss(batch: torch.Tensor, targets: torch.Tensor, draws: torch.Tensor) -> torch.Tensor:
    x = augment(batch, draws)
    wanted = torch.cat([teacher(x)[:, :CLASSES].sigmoid(), functional.one_hot(targets, CLASSES)], 1)
    total = functional.binary_cross_entropy_with_logits(student(x)[:, : 2 * CLASSES], wanted, reduction="sum") / BATCH
    for importance, weight, anchor in zip(fisher, student.parameters(), teacher.parameters()) if job.ewc else ():
        total = total + 10 * (importance * (weight - anchor).square()).sum()
    return total


speeds = []
for _ in range(job.runs + 1):
    began = time.perf_counter()
    for indices in torch.randperm(len(labels), device=DEVICE).view(-1, BATCH):
        optimizer.zero_grad()
        value = loss(pixels[indices], labels[indices], torch.rand(BATCH, 5, device=DEVICE))
        value.backward()
        optimizer.step()
    value.item()
    speeds.append(len(labels) / (time.perf_counter() - began))
finish(speeds)
