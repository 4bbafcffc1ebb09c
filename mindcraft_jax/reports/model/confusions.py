"""Confusion matrices, as figures and as a table."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from mindcraft_jax.reports.model.findings import Findings
from mindcraft_jax.reports.pages.document import Panel, Part, Plot, plain
from mindcraft_jax.reports.pages.drawing import INK, LINE_INCHES
from mindcraft_jax.tasks.formatting import Column, Table, count_column
from mindcraft_jax.tasks.tables import MODEL, TASK, task_title

_KEY = "Counts add up the seeds.\nShade is the share of the row."
_FEW_ANSWERS, _ANSWERS_IN_A_COLUMN = 3, 7
_DIGITS_ACROSS = 70  # of a matrix that takes both columns
_CHARACTER_INCHES, _CHARACTERS_ACROSS = 0.055, 28


def confusion_parts(findings: Findings) -> Iterator[Part]:
    """Yields each model's figures, and then the table. Tasks with few answers share a figure."""
    figures: dict[tuple[int, str], list[Panel]] = defaultdict(list)
    wide = set()
    for task, entries in findings.close_up.items():
        for place, entry in enumerate(entries):
            if np.any((scores := entry.scores[task]).get("confusion")):  # a model may have answered nothing
                counts, labels = _matrix(scores)
                key = place, task if len(scores["answers"]) > _FEW_ANSWERS else ""
                draw = partial(_draw, counts, labels, f"Predicted, {findings.split_name}")
                figures[key].append(Panel(f"{task_title(task)}\n{entry.label}", draw, [_height(labels)]))
                wide |= {key} if len(labels) > _ANSWERS_IN_A_COLUMN else set()
    for (place, task), panels in figures.items():
        name = "-".join(
            filter(None, ["confusion", re.sub(r"\W", "-", task), f"model{place + 1}" * bool(place)])
        )
        title = f"Confusion matrix: {task_title(task).lower()}" if task else "Confusion matrices"
        caption = "Rows are right answers, and columns are predictions."
        yield Plot(name, title, caption, panels, note=_KEY, wide=(place, task) in wide)
    rows = [
        [
            task_title(task),
            entry.label,
            one["answers"][right],
            one["answers"][guess],
            one["confusion"][right][guess],
        ]
        for task, entries in findings.close_up.items()
        for entry in entries
        if "confusion" in (one := entry.scores[task])
        for right, guess in zip(*np.nonzero(one["confusion"]), strict=True)
    ]
    if rows:
        columns = [TASK, MODEL, Column("Right answer"), Column("Predicted"), count_column("Count")]
        caption = "Counts add up the seeds. Pairs of answers that never occur are left out."
        yield Table("confusion", f"Confusion counts {findings.where}", caption, columns, rows, folded=True)


def _matrix(scores: Mapping[str, Any]) -> tuple[np.ndarray, list[str]]:
    """Returns the counts and their labels. Of many answers, those that never occur are left out."""
    counts = np.array(scores["confusion"])
    kept = np.flatnonzero(counts.any(0) | counts.any(1) | (len(counts) <= _FEW_ANSWERS))
    return counts[np.ix_(kept, kept)], [plain(scores["answers"][at]) for at in kept]


def _height(labels: list[str]) -> float:
    turned = _CHARACTER_INCHES * max(map(len, labels)) * _is_crowded(labels)
    return max(1.15 * LINE_INCHES * len(labels), 0.9) + turned


def _is_crowded(labels: list[str]) -> bool:
    return len(labels) * max(map(len, labels)) > _CHARACTERS_ACROSS


def _draw(counts: np.ndarray, labels: list[str], axis_label: str, axes: Axes) -> None:
    shares, many = counts / np.maximum(counts.sum(1, keepdims=True), 1), len(labels) > _FEW_ANSWERS
    edges = np.arange(len(labels) + 1) - 0.5
    axes.pcolormesh(edges, edges, shares, cmap="Blues", vmin=0, vmax=1, edgecolors="white", linewidth=0.5)
    for (row, column), count in np.ndenumerate(counts):
        # A count that is wider than its cell is only in the table.
        if (count or not many) and len(str(count)) * len(labels) <= _DIGITS_ACROSS:
            colour = "white" if shares[row, column] > 0.55 else INK
            axes.text(column, row, str(count), ha="center", va="center_baseline", color=colour)
    axes.set_xticks(range(len(labels)), labels, rotation=90 * _is_crowded(labels))
    axes.set_yticks(range(len(labels)), labels)
    axes.set(xlabel=axis_label, ylabel="Right answer", ylim=(edges[-1], edges[0]))
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
