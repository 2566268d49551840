"""A run's `results.json`, and its closing table."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ... import GrowheadError, metrics
from ..console import notice, percent, table
from ..store import layout
from ..store.files import digest_of, write_text
from ..store.migrations import migrate_results
from ..store.stages import Stage

Results = dict[str, Any]
HEADLINES = {
    "final_accuracy": "Final accuracy over all test images",
    "task_mean_accuracy": "Final accuracy with each task counted equally",
    "average_incremental_accuracy": "Average incremental accuracy",
    "global_forgetting": "Global forgetting",
    "local_forgetting": "Local forgetting",
}
WIDEST_MATRIX = 12  # tasks; a wider one would wrap


def summarise(stages: Sequence[Stage], config: dict[str, Any], task_sizes: list[int], data: str) -> Results:
    rows = [stage.manifest.evaluation for stage in stages]
    training = [stage.manifest.training for stage in stages]
    global_accuracy, local_accuracy = ([row[name] for row in rows] for name in ("global_accuracy", "local_accuracy"))
    task_seconds = [record["seconds"] + record.get("extra_seconds", 0) for record in training]
    seconds = sum(task_seconds)
    accuracy_curve = [row["accuracy"] for row in rows]
    latest = {name: value for record in training for name, value in record.items()}
    return {
        "complete": len(stages) == len(task_sizes),
        "final_accuracy": rows[-1]["accuracy"],
        "task_mean_accuracy": float(np.mean(global_accuracy[-1])),
        "average_incremental_accuracy": float(np.mean(accuracy_curve)),
        "global_forgetting": metrics.global_forgetting(global_accuracy, task_sizes),
        "task_mean_global_forgetting": metrics.global_forgetting(global_accuracy, [1] * len(task_sizes)),
        "local_forgetting": metrics.local_forgetting(local_accuracy),
        "global_accuracy": global_accuracy,
        "local_accuracy": local_accuracy,
        "accuracy_curve": accuracy_curve,
        "newest_task_accuracy": [row[-1] for row in local_accuracy],
        "recency_bias": [metrics.recency_bias(np.array(row["task_confusion"])) for row in rows],
        "task_confusion": rows[-1]["task_confusion"],
        "cka": {layer: [row["cka"][layer] for row in rows] for layer in rows[0]["cka"]},
        "train_seconds": seconds,
        "images_per_second": sum(record["images"] for record in training) / (seconds or 1),
        "task_seconds": task_seconds,
        "predict_seconds_per_image": rows[-1].get("predict_seconds_per_image"),
        "stage_seconds": [record["stage_seconds"] for record in training],
        "reused_stages": sum(record.get("reused", False) for record in training),
        "stored_bytes": stages[-1].needed_bytes(),
        **{name: latest.get(name) for name in ("hardware", "backend", "precision", "plugins")},
        "old_images": stages[-1].manifest.settings.method.old_images,
        "task_sizes": task_sizes,
        "classes": stages[-1].manifest.classes,
        "dataset_digest": data,
        "config": config,
    }


def write_results(run: Path, results: Results) -> Results:
    sealed = results | {"checksum": digest_of(results)}
    write_text(run / layout.RESULTS, json.dumps(sealed, indent=1))
    return sealed


def read_results(sources: Iterable[Path]) -> list[Results]:
    """The finished runs in these files and folders. Results of format 1 have no checksum."""
    found = []
    for source in sources:
        paths = [source] if source.is_file() else sorted(source.rglob(layout.RESULTS))
        if not paths:
            raise GrowheadError(f"{source} holds no {layout.RESULTS}. Pass the folder of a run or a sweep.")
        for path in paths:
            try:
                results = json.loads(path.read_bytes())
                checksum = digest_of({name: value for name, value in results.items() if name != "checksum"})
                complete, whole = results["complete"], results.get("checksum", checksum) == checksum
            except (ValueError, KeyError, TypeError, AttributeError):
                whole = False
            if not whole:
                raise GrowheadError(
                    f"{path} is damaged, or is not a growhead run's results. Its command writes it again, "
                    "unless the run has shed its weights: then delete its folder first."
                )
            if complete:
                found.append(migrate_results(results))
            else:
                notice(f"Left out {path.parent}: the run is not finished.")
    return found


def closing_table(results: Results) -> str:
    count = len(results["global_accuracy"])
    shown = range(count) if count <= WIDEST_MATRIX else [0, count - 1]
    rows = [
        [f"task {i + 1}", percent(accuracy), *(percent(row[n]) if n <= i else "" for n in shown)]
        for i, (accuracy, row) in enumerate(zip(results["accuracy_curve"], results["global_accuracy"]))
    ]
    matrix = table(["Accuracy (%) after", "all seen", *(f"on {n + 1}" for n in shown)], rows)
    headlines = [[title, percent(results[name])] for name, title in HEADLINES.items()]
    speed = ["Training images/s", f"{results['images_per_second']:.0f}"]
    warning = f"\n\nThis method {results['old_images']}." if results["old_images"] else ""
    return f"{matrix}\n\n{table([results['config']['method'], ''], [*headlines, speed])}{warning}"
