"""Runs from any number of folders and machines, arranged into comparable sections and rows."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ... import GrowheadError
from ...configs.settings import Settings
from ..artifacts import layout
from ..console import notice
from .results import Results

# Runs that differ in these are not compared in one table.
SECTION_SETTINGS = ("validation", "backbone", "image_size", "epochs")


@dataclass(frozen=True)
class Row:
    label: str
    runs: list[Results]  # one for each seed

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
    def conditions(self) -> str:
        runs = [run for row in self.rows for run in row.runs]
        machines = {f"{run['hardware']} ({run['backend']}, {run['precision']})" for run in runs if run["hardware"]}
        seeds = sorted({run["config"]["seed"] for run in runs})
        return f"Seeds: {', '.join(map(str, seeds))}." + (
            f" Trained on {'; '.join(sorted(machines))}." * bool(machines)
        )


def read_results(sources: Iterable[Path]) -> list[Results]:
    found = []
    for source in sources:
        paths = [source] if source.is_file() else sorted(source.rglob(layout.RESULTS))
        if not paths:
            raise GrowheadError(f"{source} holds no {layout.RESULTS}. Pass the folder of a run or a sweep.")
        for path in paths:
            try:
                results = json.loads(path.read_bytes())
                if results["complete"]:
                    found.append(results)
                else:
                    notice(f"Left out {path.parent}: the run is not finished.")
            except (ValueError, KeyError, TypeError):
                raise GrowheadError(f"{path} is damaged, or is not a growhead run's results.") from None
    return found


def _method_settings(run: Results) -> dict[str, Any]:
    settings = Settings.pick(run["config"])
    left_out = {"seed", *settings.unused_weights, *SECTION_SETTINGS}
    return {name: value for name, value in vars(settings).items() if name not in left_out}


def _rows(runs: Sequence[Results]) -> list[Row]:
    by_settings: dict[tuple[tuple[str, Any], ...], dict[int, Results]] = {}
    for run in runs:  # the same run from two machines counts once
        by_settings.setdefault(tuple(_method_settings(run).items()), {}).setdefault(run["config"]["seed"], run)
    everything = [dict(key) for key in by_settings]
    rows = []
    for settings, by_seed in zip(everything, by_settings.values()):
        varying = [
            f"{name}={value}"
            for name, value in settings.items()
            if name != "method" and any(other.get(name, value) != value for other in everything)
        ]
        label = settings["method"] + (f" ({', '.join(varying)})" if varying else "")
        rows.append(Row(label, [by_seed[seed] for seed in sorted(by_seed)]))
    return sorted(rows, key=lambda row: row.label)


def _title(run: Results) -> str:
    config = run["config"]
    data = Path(config["dataset"]).name.removesuffix(".npz") + " (validation)" * bool(config["validation"])
    network = f"{Path(config['backbone']).name} at {config['image_size']} px"
    return f"{data}, tasks {config['tasks']}, {network}" + f", {config['epochs']} epochs" * bool(run["backend"])


def sections(runs: Iterable[Results]) -> list[Section]:
    groups: dict[Any, list[Results]] = {}
    for run in runs:
        config = run["config"] | {"backbone": Path(run["config"]["backbone"]).name}
        key = (run["dataset_digest"], tuple(run["task_sizes"]), *(config[name] for name in SECTION_SETTINGS))
        groups.setdefault(key, []).append(run)
    return sorted((Section(_title(group[0]), _rows(group)) for group in groups.values()), key=lambda s: s.title)
