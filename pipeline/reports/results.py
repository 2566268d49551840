"""A run's `results.json`, and its closing table."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ... import metrics
from ..artifacts.stages import Stage
from ..console import percent, table

Results = dict[str, Any]
HEADLINES = ("final_accuracy", "task_mean_accuracy", "global_forgetting", "local_forgetting")


def summarise(stages: Sequence[Stage], config: dict[str, Any], task_sizes: list[int], data: str) -> Results:
    rows = [stage.manifest.evaluation for stage in stages]
    training = [stage.manifest.training for stage in stages]
    global_accuracy, local_accuracy = ([row[name] for row in rows] for name in ("global_accuracy", "local_accuracy"))
    seconds = sum(record["seconds"] for record in training)
    return {
        "complete": len(stages) == len(task_sizes),
        "final_accuracy": rows[-1]["accuracy"],
        "task_mean_accuracy": float(np.mean(global_accuracy[-1])),
        "global_forgetting": metrics.global_forgetting(global_accuracy, task_sizes),
        "task_mean_global_forgetting": metrics.global_forgetting(global_accuracy, [1] * len(task_sizes)),
        "local_forgetting": metrics.local_forgetting(local_accuracy),
        "global_accuracy": global_accuracy,
        "local_accuracy": local_accuracy,
        "accuracy_curve": [row["accuracy"] for row in rows],
        "newest_task_accuracy": [row[-1] for row in local_accuracy],
        "recency_bias": [metrics.recency_bias(np.array(row["task_confusion"])) for row in rows],
        "task_confusion": rows[-1]["task_confusion"],
        "cka": {layer: [row["cka"][layer] for row in rows] for layer in rows[0]["cka"]},
        "train_seconds": seconds,
        "images_per_second": sum(record["images"] for record in training) / seconds,
        "stage_seconds": [record["stage_seconds"] for record in training],
        "reused_stages": sum(record.get("reused", False) for record in training),
        "stored_bytes": stages[-1].needed_bytes(),
        **{name: training[-1].get(name) for name in ("hardware", "backend", "precision")},
        "task_sizes": task_sizes,
        "classes": stages[-1].manifest.classes,
        "dataset_digest": data,
        "config": config,
    }


def closing_table(results: Results) -> str:
    count = len(results["global_accuracy"])
    shown = range(count) if count <= 12 else [0, count - 1]  # a wider matrix would wrap
    rows = [
        [f"task {i + 1}", percent(accuracy), *(percent(row[n]) if n <= i else "" for n in shown)]
        for i, (accuracy, row) in enumerate(zip(results["accuracy_curve"], results["global_accuracy"]))
    ]
    matrix = table(["Accuracy (%) after", "all seen", *(f"on {n + 1}" for n in shown)], rows)
    headlines = [[name.replace("_", " ").capitalize(), percent(results[name])] for name in HEADLINES]
    speed = ["Training images/s", f"{results['images_per_second']:.0f}"]
    return f"{matrix}\n\n{table([results['config']['method'], ''], [*headlines, speed])}"
