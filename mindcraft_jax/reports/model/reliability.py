"""Whether a model's probabilities can be believed: the calibration plot."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from mindcraft_jax.reports.model.findings import Models
from mindcraft_jax.reports.pages.document import (
    Column,
    Part,
    Plot,
    Table,
    count_column,
    score_column,
    task_title,
)
from mindcraft_jax.reports.pages.drawing import GREY, PAGE_INCHES, add_legend, model_colours

_KEYS = ("low", "high", "count", "confidence", "accuracy")
_LARGEST_DOT = 160

Bins = Sequence[Mapping[str, Any]]


def calibration_parts(models: Models) -> Iterator[Part]:
    """The report's section on calibration. It is empty for answers that came without probabilities."""
    panels = {
        task: [(entry.label, entry.scores[task].get("calibration", ())) for entry in entries]
        for task, entries in models.items()
    }
    panels = {task: some for task, some in panels.items() if any(bins for _, bins in some)}
    if not panels:
        return
    caption = (
        "Predictions in ten bins of confidence, with seeds pooled. A dot's area is their number. "
        "Below the diagonal, the model is surer than it should be."
    )
    columns = min(len(panels), 3)
    rows = -(-len(panels) // columns)
    inches = (PAGE_INCHES * columns / 3, 0.6 + 3.1 * rows)
    yield Plot(
        "calibration", "Calibration", caption, inches, partial(_draw, panels=panels, grid=(rows, columns))
    )
    yield Table(
        "calibration",
        "Predictions in each bin",
        "The numbers behind the figure.",
        [
            *map(Column, ("Question", "Model")),
            *(Column(title, "{:.1f}".format) for title in ("From", "To")),
            count_column("Predictions"),
            *map(score_column, ("Confidence", "Share right")),
        ],
        [
            [task_title(task), label, *(one[key] for key in _KEYS)]
            for task, some in panels.items()
            for label, bins in some
            for one in bins
        ],
        folded=True,
    )


def _draw(figure: Figure, panels: Mapping[str, Sequence[tuple[str, Bins]]], grid: tuple[int, int]) -> None:
    labels = dict.fromkeys(label for models in panels.values() for label, _ in models)
    colours = dict(zip(labels, model_colours(), strict=False))
    for at, (task, models) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(
            *grid, at, title=task_title(task), xlabel="Confidence", ylabel="Share right"
        )
        axes.plot((0, 1), (0, 1), color=GREY, linestyle="--")
        most = max(one["count"] for _, bins in models for one in bins)
        for label, bins in models:
            colour = colours[label]
            confidence, accuracy = ([one[key] for one in bins] for key in ("confidence", "accuracy"))
            areas = [_LARGEST_DOT * one["count"] / most for one in bins]
            axes.plot(confidence, accuracy, color=colour, linewidth=1)
            axes.scatter(confidence, accuracy, areas, color=colour, zorder=3, clip_on=False)
        axes.set(xlim=(0, 1), ylim=(0, 1))
        axes.grid()
    dots = [(Line2D([], [], color=colour, marker="o"), label) for label, colour in colours.items()]
    diagonal = Line2D([], [], color=GREY, linestyle="--")
    add_legend(figure, [*dots, (diagonal, "Calibrated")])
