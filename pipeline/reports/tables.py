"""A section's figures beside the paper's, as text, Markdown, LaTeX and CSV."""

import csv
import io
import re
from collections.abc import Sequence

import numpy as np
from tabulate import tabulate

from ..console import csv_text, printable, table
from .grouping import Row, Section, sections
from .paper import paper_rows
from .results import Results

CSV_FIGURES = (
    *("final_accuracy", "task_mean_accuracy", "average_incremental_accuracy", "global_forgetting"),
    *("task_mean_global_forgetting", "local_forgetting", "train_seconds", "stored_bytes"),
)
PAPER_FIGURES = ("table", "accuracy", "global_forgetting", "local_forgetting")
OVER_IMAGES, OVER_TASKS, INCREMENTAL = "Accuracy over images", "Accuracy over tasks", "Average incremental"
GLOBAL, GLOBAL_OVER_TASKS, LOCAL = "Global forgetting", "The same over tasks", "Local forgetting"
BEST_OF = {
    **dict.fromkeys((OVER_IMAGES, OVER_TASKS, INCREMENTAL, "Old task", "New tasks"), max),
    **dict.fromkeys((GLOBAL, GLOBAL_OVER_TASKS, LOCAL), min),
}
_LATEX_ESCAPES = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\^{}",
    "<": r"$<$",
    ">": r"$>$",
    "±": r"$\pm$",
}


def _spread(values: np.ndarray, scale: float = 100) -> str:
    deviation = f" ± {scale * values.std(ddof=1):.1f}" if len(values) > 1 else ""
    return f"{scale * values.mean():z.1f}{deviation}"


def _costs(row: Row) -> dict[str, str]:
    timed = all(run.get("predict_seconds_per_image") for run in row.runs)
    return {
        "Predict ms": f"{1000 * row.values('predict_seconds_per_image').mean():.1f}" if timed else "",
        "Stored MB": f"{row.values('stored_bytes').mean() / 1e6:.1f}",
        "Old images": row.settings.method.old_images,
    }


def _task_head_cells(row: Row) -> dict[str, str]:
    """The first task is the old one, and its training is not counted."""
    before, old, new = row.old_and_new()
    cells = {"Method": row.label, "Seeds": str(len(row.runs)), "Old task before": _spread(before)}
    cells |= {"Old task": _spread(old), "New tasks": _spread(new) if len(row.runs[0]["task_sizes"]) > 1 else ""}
    return cells | {"Train s": _spread(row.values("task_seconds")[:, 1:].sum(1), 1), **_costs(row)}


def _cells(row: Row, unequal_tasks: bool) -> dict[str, str]:
    """With tasks of unequal size the paper's figures are task means, so ours are given that way too."""
    if row.settings.task_heads:
        return _task_head_cells(row)
    printed = paper_rows(row.runs[0])
    paper = printed[0] if printed else {}
    cells = {"Method": row.label, "Seeds": str(len(row.runs)), OVER_IMAGES: _spread(row.values("final_accuracy"))}
    if unequal_tasks:
        cells[OVER_TASKS] = _spread(row.values("task_mean_accuracy"))
    cells["Paper"] = ", ".join(f"{each['accuracy']} (T{each['table']})" for each in printed)
    cells[INCREMENTAL] = _spread(row.values("average_incremental_accuracy"))
    cells[GLOBAL] = _spread(row.values("global_forgetting"))
    if unequal_tasks:
        cells[GLOBAL_OVER_TASKS] = _spread(row.values("task_mean_global_forgetting"))
    return cells | {
        "Paper global": paper.get("global_forgetting", ""),
        LOCAL: _spread(row.values("local_forgetting")),
        "Paper local": paper.get("local_forgetting", ""),
        "Train min": _spread(row.values("train_seconds"), 1 / 60),
        **_costs(row),
    }


def section_table(section: Section) -> tuple[list[str], list[list[str]]]:
    rows = [_cells(row, len(set(section.example["task_sizes"])) > 1) for row in section.rows]
    headers = [header for header in rows[0] if any(row[header] for row in rows)]
    return headers, [[row[header] for header in headers] for row in rows]


def summary_text(runs: Sequence[Results]) -> str:
    parts = [f"{printable(section.title)}\n{table(*section_table(section))}" for section in sections(runs)]
    return "\n\n".join(parts) or "No run has finished yet."


def _markdown_text(text: str) -> str:
    return re.sub(r"([\\`*\[\]<>|&#]|(?<!\w)_|_(?!\w))", r"\\\1", text)


def markdown(section: Section) -> str:
    headers, rows = section_table(section)
    cells = [[_markdown_text(cell) for cell in row] for row in rows]
    body = tabulate(cells, headers, "github", disable_numparse=True)
    return f"### {_markdown_text(section.title)}\n\n{body}\n\n{_markdown_text(section.conditions)}\n"


def _latex_column(header: str, cells: Sequence[str]) -> list[str]:
    """With its header first, and its best value in bold."""
    escaped = [cell.translate(str.maketrans(_LATEX_ESCAPES)) for cell in cells]
    if header not in BEST_OF or len(cells) < 2:
        return [header, *escaped]
    means = [float(cell.split()[0]) for cell in cells]
    best = BEST_OF[header](means)
    return [header, *(rf"\textbf{{{cell}}}" if mean == best else cell for cell, mean in zip(escaped, means))]


def latex(section: Section) -> str:
    headers, rows = section_table(section)
    columns = [_latex_column(header, cells) for header, cells in zip(headers, zip(*rows))]
    heading, *body = (" & ".join(cells) + r" \\" for cells in zip(*columns))
    begin = r"\begin{tabular}{l" + "r" * (len(headers) - 1) + "}"
    lines = [begin, r"\toprule", heading, r"\midrule", *body, r"\bottomrule", r"\end{tabular}"]
    return f"% {' '.join(section.title.split())}\n" + "\n".join(lines) + "\n"


def csv_file(all_sections: Sequence[Section]) -> str:
    """Ours as fractions, unrounded; the paper's in percent, as printed."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    ours = [f"{name}{suffix}" for name in CSV_FIGURES for suffix in ("", "_deviation")]
    writer.writerow(["benchmark", "method", "seeds", *ours, *(f"paper_{name}" for name in PAPER_FIGURES), "old_images"])
    for section in all_sections:
        for row in section.rows:
            cells: list[object] = [csv_text(section.title), csv_text(row.label), len(row.runs)]
            for values in map(row.values, CSV_FIGURES):
                cells += [values.mean(), values.std(ddof=1) if len(values) > 1 else ""]
            paper = next(iter(paper_rows(row.runs[0])), {})
            cells += [paper.get(name, "") for name in PAPER_FIGURES]
            writer.writerow([*cells, row.settings.method.old_images])
    return text.getvalue()
