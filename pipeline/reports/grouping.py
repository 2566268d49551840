"""Runs from any number of folders and machines, arranged into comparable sections and rows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ...configs.benchmark import Benchmark
from ...configs.compatibility import effective_flags
from ...configs.settings import Settings
from ..console import counted
from .results import Results

# Runs that differ in these are not compared in one table.
SECTION_FLAGS = ("backbone", "base_model", "task_heads", "image_size", "epochs")


def _machine(run: Results) -> str:
    return f"{run['hardware']} ({run['backend']}, {run['precision']})" if run["backend"] else run["hardware"]


@dataclass(frozen=True)
class Row:
    label: str
    runs: list[Results]  # one for each seed

    @property
    def settings(self) -> Settings:
        return Settings.from_flags(self.runs[0]["config"])

    def old_and_new(self) -> np.ndarray:
        """By seed: the first task's accuracy before and after the others, and the mean of theirs."""
        matrices = [run["local_accuracy"] for run in self.runs]
        return np.array([[matrix[0][0], matrix[-1][0], np.mean(matrix[-1][1:] or 0)] for matrix in matrices]).T

    def values(self, name: str) -> np.ndarray:
        return np.array([run[name] for run in self.runs])


@dataclass(frozen=True)
class Section:
    title: str
    rows: list[Row]

    @property
    def example(self) -> Results:
        return self.rows[0].runs[0]

    @property
    def task_heads(self) -> bool:
        return self.rows[0].settings.task_heads

    @property
    def conditions(self) -> str:
        runs = [run for row in self.rows for run in row.runs]
        machines = sorted({_machine(run) for run in runs if run["hardware"]})
        seeds = sorted({run["config"]["seed"] for run in runs})
        text = f"Seeds: {', '.join(map(str, seeds))}."
        return f"{text} Trained on {'; '.join(machines)}." if machines else text


def _method_flags(run: Results) -> dict[str, Any]:
    settings = Settings.from_flags(run["config"])
    left_out = {"seed", *SECTION_FLAGS}
    if settings.method.needs_softmax:  # its name implies the loss
        left_out.add("loss")
    return {name: value for name, value in effective_flags(settings).items() if name not in left_out}


def _label(own: dict[str, Any], everyone: Sequence[dict[str, Any]]) -> str:
    """The method, with the flags in which the section's rows differ, where this row does not have the default."""
    defaults = Settings.from_flags({}).flags()
    varying = [
        f"{name}={value}"
        for name, value in own.items()
        if name != "method" and value != defaults.get(name)
        if any(other.get(name, value) != value for other in everyone)
    ]
    return f"{own['method']} ({', '.join(varying)})" if varying else own["method"]


def _rows(runs: Sequence[Results]) -> list[Row]:
    by_flags: dict[tuple[tuple[str, Any], ...], dict[int, Results]] = {}
    for run in runs:
        by_seed = by_flags.setdefault(tuple(_method_flags(run).items()), {})
        by_seed.setdefault(run["config"]["seed"], run)  # the same run from two machines counts once
    everyone = [dict(key) for key in by_flags]
    rows = [
        Row(_label(own, everyone), [by_seed[seed] for seed in sorted(by_seed)])
        for own, by_seed in zip(everyone, by_flags.values())
    ]
    return sorted(rows, key=lambda row: row.label)


def _title(run: Results) -> str:
    benchmark, settings = Benchmark.pick(run["config"]), Settings.from_flags(run["config"])
    data = Path(benchmark.dataset).name.removesuffix(".npz")
    if benchmark.validation:
        data += " (validation)"
    tasks = f"base + {benchmark.tasks}" if settings.network.base_model else benchmark.tasks
    if settings.task_heads:
        tasks += " with their own heads"
    parts = [data, f"tasks {tasks}", f"{Path(settings.network.backbone).name} at {settings.network.image_size} px"]
    if benchmark.class_order != "seed":
        parts.append(f"class order {benchmark.class_order}")
    if settings.method.trains:
        parts.append(counted(settings.training.epochs, "epoch"))
    return ", ".join(parts)


def _section_key(run: Results) -> tuple[Any, ...]:
    benchmark, settings = Benchmark.pick(run["config"]), Settings.from_flags(run["config"])
    data = run["dataset_digest"], benchmark.validation, benchmark.split_seed, benchmark.class_order
    networks = Path(settings.network.backbone).name, Path(settings.network.base_model).name
    epochs = settings.training.epochs if settings.method.trains else 0
    return data, tuple(run["task_sizes"]), networks, settings.task_heads, settings.network.image_size, epochs


def sections(runs: Iterable[Results]) -> list[Section]:
    groups: dict[Any, list[Results]] = {}
    for run in runs:
        groups.setdefault(_section_key(run), []).append(run)
    found = [Section(_title(group[0]), _rows(group)) for group in groups.values()]
    return sorted(found, key=lambda section: section.title)
