"""The tables and the plot of docs/best.md."""

from pathlib import Path

import numpy as np
from growhead.configs.settings import Settings
from growhead.pipeline.reports.results import Results
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter
from tabulate import tabulate

# Other people's runs: (pretrained, accuracy, name).
PUBLISHED = [
    (False, 25.2, "A Closer Look, best from scratch"),
    (True, 35.6, "A Closer Look, best pretrained"),
    (False, 56.2, "A Closer Look, joint upper bound (another network)"),
    (False, 57.9, "APR"),
    (False, 65.4, "DCNet"),
    (True, 75.5, "RanPAC, ResNet-50"),
    (True, 92.2, "AnaCP, DINOv2"),
]
RECIPES = {  # by backbone
    "plain6": "best_scratch_cpu",
    "resnet18_cifar": "best_scratch",
    "dinov2-small": "best_pretrained_cpu",
    "dinov2-large": "best_pretrained",
    "vit_base_patch16_224.augreg_in21k": "ranpac",
}
COSTS = ["Train min", "Predict ms", "Stored MB"]


def _pretrained(run: Results) -> bool:
    return "://" in run["config"]["backbone"]


def _recipe(run: Results) -> str:
    return RECIPES[Path(run["config"]["backbone"]).name]


def _costs(run: Results) -> list[str]:
    figures = run["train_seconds"] / 60, 1000 * run["predict_seconds_per_image"], run["stored_bytes"] / 1e6
    return [f"{figure:.1f}" for figure in figures]


def _table(headers: list[str], rows: list[list[str]]) -> str:
    return tabulate(rows, headers, "github", disable_numparse=True) + "\n"


def recipes(runs: list[Results]) -> str:
    tested = sorted(
        (r for r in runs if not r["config"]["validation"]), key=lambda r: (_pretrained(r), r["config"]["seed"])
    )

    def row(run: Results) -> list[str]:
        figures = 100 * run["final_accuracy"], sum(run["stage_seconds"]) / 60
        return [f"`{_recipe(run)}`", str(run["config"]["seed"]), *(f"{x:.1f}" for x in figures), *_costs(run)]

    return _table(["Recipe", "Seed", "Accuracy", "Whole run, min", *COSTS], [row(run) for run in tested])


def ablation(runs: list[Results]) -> str:
    def row(run: Results) -> list[str]:
        settings = Settings.from_flags(run["config"]).head
        training = (
            f"{settings.adapt_epochs} epochs{', rotations' * settings.rotations}" if settings.adapt_epochs else "none"
        )
        taps = [
            name
            for name, used in (("patches", "patches" in settings.features), ("taps", "_out" in settings.features))
            if used
        ]
        features = " + ".join([*(taps or ["four depths"]), *["flips"] * settings.flips])
        return [training, features, f"{100 * run['final_accuracy']:.1f}", *_costs(run)]

    validated = sorted((run for run in runs if run["config"]["validation"]), key=lambda run: run["final_accuracy"])
    return _table(["First task's training", "Features", "Accuracy", *COSTS], [row(run) for run in validated])


TABLES = {"recipes": recipes, "ablation": ablation}


def plot(runs: list[Results]) -> Figure:
    groups: dict[tuple[bool, str], list[tuple[float, float]]] = {}
    for run in runs:
        config = run["config"]
        if config["tasks"] == "10x10" and not config["validation"] and not run.get("old_images"):
            name = _recipe(run) if config["method"] == "analytic" else f"{config['method']}, {config['image_size']} px"
            groups.setdefault((_pretrained(run), name), []).append(
                (run["train_seconds"] / 60, 100 * run["final_accuracy"])
            )
    figure = Figure((10, 4.6), layout="constrained")
    figure.suptitle(
        "CIFAR-100 in ten tasks, with no stored images. Dashed lines are other people's runs, on GPUs.", fontsize=11
    )
    for pretrained, axes in enumerate(figure.subplots(1, 2, sharey=True)):
        for (_, name), points in (group for group in groups.items() if group[0][0] == pretrained):
            place, ours = np.mean(points, axis=0), name.startswith("best")
            axes.scatter(*place, s=90 if ours else 35, color="C3" if ours else "C0", zorder=3)
            label = f"{name}: {place[1]:.1f}"
            axes.annotate(
                label,
                place,
                (7, -3 if ours else -9),
                textcoords="offset points",
                fontsize=9,
                weight="bold" if ours else None,
            )
        for _, accuracy, name in (line for line in PUBLISHED if line[0] == pretrained):
            axes.axhline(accuracy, color="grey", linestyle="--", linewidth=0.8)
            below = "upper bound" in name
            axes.text(
                1.05,
                accuracy + (-0.8 if below else 0.6),
                f"{name}: {accuracy}",
                color="dimgrey",
                fontsize=8,
                va="top" if below else "bottom",
            )
        title = "From pretrained weights" if pretrained else "From scratch"
        axes.set(title=title, xlabel="Training minutes on 2 CPU cores", xscale="log", xlim=(1, 2000), ylim=(0, 100))
        axes.xaxis.set(major_formatter="{x:g}", minor_formatter=NullFormatter())
    figure.axes[0].set_ylabel("Final accuracy (%)")
    return figure
