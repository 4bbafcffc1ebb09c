"""The calibration plot, which shows whether a model's probabilities can be believed."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from matplotlib.axes import Axes

from mindcraft_jax.reports.model.findings import Findings
from mindcraft_jax.reports.pages.document import Look, Panel, Part, Plot
from mindcraft_jax.reports.pages.drawing import GREY
from mindcraft_jax.tasks.formatting import Column, Table, count_column, score_column
from mindcraft_jax.tasks.tables import MODEL, TASK, task_title

_COLUMNS = {
    "low": Column("From", "{:.1f}".format),
    "high": Column("To", "{:.1f}".format),
    "confidence": score_column("Confidence"),
    "accuracy": score_column("Share right"),
    "count": count_column("Predictions"),
}
_LARGEST_MARKER = 60
_DIAGONAL: Look = {"color": GREY}

Bins = Mapping[str, Sequence[Mapping[str, Any]]]
"""By model."""


def calibration_parts(findings: Findings) -> Iterator[Part]:
    """Yields the figure and its table. Answers that came without probabilities have neither."""
    by_task = {
        task: bins
        for task, entries in findings.close_up.items()
        if (bins := {one.label: own for one in entries if (own := one.scores[task].get("calibration"))})
    }
    if not by_task:
        return
    binned = "Predictions are put in ten bins of confidence, with seeds pooled."
    yield Plot(
        "calibration",
        "Calibration",
        f"{binned} Below the diagonal, the model is surer than it should be.",
        [Panel(task_title(task), partial(_draw, findings, bins)) for task, bins in by_task.items()],
        findings.legend(label for bins in by_task.values() for label in bins) | {"Calibrated": _DIAGONAL},
        "A marker's area is its number of predictions.",
    )
    rows = [
        {TASK: task_title(task), MODEL: label, **{column: one[key] for key, column in _COLUMNS.items()}}
        for task, bins in by_task.items()
        for label, own in bins.items()
        for one in own
    ]
    yield Table.of("calibration", f"Calibration {findings.where}", binned, rows, folded=True)


def _draw(findings: Findings, bins: Bins, axes: Axes) -> None:
    axes.plot((0, 1), (0, 1), **_DIAGONAL)
    most = max(one["count"] for own in bins.values() for one in own)
    for label, own in bins.items():
        look = findings.looks[label]
        confidence, accuracy = ([one[key] for one in own] for key in ("confidence", "accuracy"))
        areas = [_LARGEST_MARKER * one["count"] / most for one in own]
        axes.plot(confidence, accuracy, **look, markersize=0)
        axes.scatter(
            confidence, accuracy, areas, look["color"], marker=look["marker"], zorder=3, clip_on=False
        )
    axes.set(xlim=(0, 1), ylim=(0, 1), xlabel=f"Confidence, {findings.split_name}", ylabel="Share right")
    axes.grid()
