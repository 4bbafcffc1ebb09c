"""Confusion matrices, as figures and as a table."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mindcraft_jax.analysis.document import Column, Part, Plot, Table, count_column
from mindcraft_jax.analysis.drawing import INK, PAGE_INCHES
from mindcraft_jax.analysis.names import plain, task_title
from mindcraft_jax.game.vocabulary import ANSWERS
from mindcraft_jax.metrics.scores import Scores

_CAPTION = (
    "Rows are right answers, columns predictions. Counts add up the seeds; shade is the share of the row."
)


def confusion_parts(scores: Scores) -> Iterator[Part]:
    large = [task for task, one in scores.items() if len(one["answers"]) == len(ANSWERS["task"])]
    if small := {task: one for task, one in scores.items() if task not in large}:
        inches = (min(PAGE_INCHES, 3.7 * len(small)), 3.3)
        yield Plot("confusion", "Confusion matrices", _CAPTION, inches, partial(_draw, scores=small))
    for task in large:
        title = f"Confusion matrix: {task_title(task).lower()}"
        yield Plot(
            f"confusion-{task}", title, _CAPTION, (7.4, 7.2), partial(_draw, scores={task: scores[task]})
        )
    rows = [
        [task_title(task), one["answers"][right], one["answers"][guess], one["confusion"][right][guess]]
        for task, one in scores.items()
        for right, guess in zip(*np.nonzero(one["confusion"]), strict=True)
    ]
    columns = [*map(Column, ("Question", "Right answer", "Predicted")), count_column("Count")]
    yield Table("confusion", "Confusion counts", "Every cell that is not 0.", columns, rows, folded=True)


def _draw(figure: Figure, scores: Scores) -> None:
    for at, (task, one) in enumerate(scores.items(), 1):
        _draw_matrix(figure.add_subplot(1, len(scores), at, title=task_title(task)), one)


def _draw_matrix(axes: Axes, scores: Mapping[str, Any]) -> None:
    counts, labels = np.array(scores["confusion"]), [plain(answer) for answer in scores["answers"]]
    shares, many = counts / np.maximum(counts.sum(1, keepdims=True), 1), len(labels) > 3
    edges = np.arange(len(labels) + 1) - 0.5
    axes.pcolormesh(edges, edges, shares, cmap="Blues", vmin=0, vmax=1, edgecolors="white", linewidth=0.8)
    for (row, column), count in np.ndenumerate(counts):
        if count or not many:
            colour, weight = (
                "white" if shares[row, column] > 0.55 else INK,
                "bold" if row == column else "normal",
            )
            size = 7.5 if many else 11
            axes.text(
                column, row, str(count), ha="center", va="center", color=colour, weight=weight, size=size
            )
    axes.set_xticks(range(len(labels)), labels, rotation=90 if many else 0)
    axes.set_yticks(range(len(labels)), labels)
    axes.set(xlabel="Predicted", ylabel="Right answer", ylim=(edges[-1], edges[0]))
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
