"""The figures printed in "A Closer Look at Rehearsal-Free Continual Learning" (Smith et al.).

`paper.csv` names the forgetting columns by what they hold; the paper's headings have the two swapped.
"""

import csv
from pathlib import Path

from ...configs.benchmark import parse_tasks
from .results import Results


def _is_cifar100(results: Results) -> bool:
    named = "cifar100" in Path(results["config"]["dataset"]).name.lower().replace("-", "").replace("_", "")
    return (named or "aquarium_fish" in results["classes"]) and not results["config"]["validation"]


def paper_rows(results: Results) -> list[dict[str, str]]:
    """The printed rows for this run's benchmark, network and method, the main one first."""
    config = results["config"]
    backbone = Path(config["backbone"]).name
    if config.get("task_heads") or config.get("base_model"):
        return []
    if config["loss"] == "balanced_bce" and config.get("balance_over") != "seen":
        return []
    if not _is_cifar100(results) or not backbone.startswith("resnet18") or backbone == "resnet18_cifar":
        return []
    with Path(__file__).with_suffix(".csv").open() as file:
        return [
            row
            for row in csv.DictReader(file)
            if parse_tasks(row["tasks"]) == results["task_sizes"]
            and (row["pretrained"] == "no") == (backbone == "resnet18")
            and row["loss"] in ("any", config["loss"])
            and row["method"] == config["method"]
        ]
