"""`report` on runs: one self-contained page, with its figures and tables also as files."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ... import GrowheadError
from ..store.files import write_text
from . import plots, tables
from .grouping import Row, Section, sections
from .pages import data_url, write_page
from .results import read_results


@dataclass(frozen=True)
class Picture:
    name: str
    caption: str
    png: bytes

    @property
    def data_url(self) -> str:
        return data_url(self.png, "png")


def _mean_matrix(row: Row) -> list[list[float]]:
    return [np.mean(lines, axis=0).tolist() for lines in zip(*(run["global_accuracy"] for run in row.runs))]


def _confusion_shares(row: Row) -> list[list[float]]:
    counts = row.values("task_confusion").sum(0)
    return (counts / counts.sum(1, keepdims=True)).tolist()


def _cka_lines(row: Row) -> dict[str, np.ndarray]:
    layers = {layer: np.array([run["cka"][layer] for run in row.runs]) for layer in row.runs[0]["cka"]}
    return layers | {"accuracy": row.values("accuracy_curve")}


def _trade_off(rows: list[Row]) -> Picture:
    """Rows that differ only in the distillation weight make one line."""
    series: dict[str, list[tuple[float, float, str]]] = {}
    weights = {row.label: row.settings.term_weights.get("predkd", 0) for row in rows}
    for row in sorted(rows, key=lambda row: weights[row.label]):
        _, old, new = 100 * row.old_and_new().mean(1)
        name = re.sub(r"predkd_weight=[^,)]+(, )?", "", row.label).replace(", )", ")").replace(" ()", "")
        series.setdefault(name, []).append((old, new, f"{weights[row.label]:g}"))
    noted = {name: line if len(line) > 1 else [(*line[0][:2], "")] for name, line in series.items()}
    caption = "Each task is answered by its own head. The numbers along a line are distillation weights."
    return Picture("trade", caption, plots.scatter(noted, "Old task's accuracy (%)", "New tasks' accuracy (%)"))


def pictures(section: Section) -> list[Picture]:
    if len(section.example["task_sizes"]) < 2:
        return []
    rows = section.rows
    if section.task_heads:
        return [_trade_off(rows)]
    panels = {
        "Accuracy on all classes seen (%)": "accuracy_curve",
        "Accuracy within the newest task (%)": "newest_task_accuracy",
        "Bias toward the newest task (points)": "recency_bias",
    }
    found = [
        Picture(
            "curves",
            "After each task. The middle panel is the paper's Figure 4. Bias is the newest task's share of the "
            "predictions, less its share of the test images. Bands span one deviation over seeds.",
            plots.curves({title: {row.label: row.values(name) for row in rows} for title, name in panels.items()}),
        ),
        Picture(
            "accuracy",
            "Accuracy on each task, choosing among all classes seen. Forgetting shows down a column.",
            plots.accuracy_matrices({row.label: _mean_matrix(row) for row in rows}),
        ),
        Picture(
            "confusion",
            "Where the last model sends each task's test images.",
            plots.heat_maps(
                {row.label: _confusion_shares(row) for row in rows}, "True task", "Predicted task", "Images (%)"
            ),
        ),
    ]
    if cka := {row.label: _cka_lines(row) for row in rows if row.runs[0]["cka"]}:
        caption = (
            "Linear CKA between the first model and each later one, on the first task's test images "
            "(the paper's Figures 2 and 3). 1 means that a layer has not changed."
        )
        found.append(Picture("cka", caption, plots.curves(cka, scale=1, unit_range=True)))
    return found


def report_runs(sources: Iterable[Path], folder: Path) -> Path:
    """Merges the finished runs under `sources`. Returns the page's path."""
    found = sections(read_results(sources))
    if not found:
        raise GrowheadError("There is no finished run to report.")
    drawn = [pictures(section) for section in found]
    write_text(folder / "tables.md", "\n".join(map(tables.markdown, found)))
    write_text(folder / "tables.tex", "\n".join(map(tables.latex, found)))
    write_text(folder / "tables.csv", tables.csv_file(found))
    for number, section_pictures in enumerate(drawn, 1):
        for picture in section_pictures:
            (folder / f"{number}_{picture.name}.png").write_bytes(picture.png)
    parts = [(section, *tables.section_table(section), figures) for section, figures in zip(found, drawn)]
    return write_page(folder, "runs.html", parts=parts)
