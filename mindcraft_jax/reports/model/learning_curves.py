"""Training loss and validation scores by epoch."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from mindcraft_jax.reports.model.findings import Entry, Findings
from mindcraft_jax.reports.pages.document import LeftOut, Look, Panel, Part, Plot
from mindcraft_jax.runs.metrics_log import read_metrics
from mindcraft_jax.tasks.tables import metric_title, task_title

_TITLE = "Learning curves"
_LOSS = "Training loss"
_FEW_CURVES = 6


class Curve(NamedTuple):
    label: str
    by_epoch: Mapping[int, float]
    kept_epoch: int | None


def learning_curves(findings: Findings) -> Part:
    if not (curves := curve_panels(findings.entries)):
        return LeftOut(_TITLE, "No training was logged in this folder.")
    key = "There is a line for each seed and fold, marked at the epoch whose weights were kept."
    caption = key
    if any(run.record.chooses_checkpoint for entry in findings.entries for run in entry.runs):
        caption += " Where validation games chose it, its score on them is optimistic."
    panels = [
        Panel(title, partial(_draw, measure, some, findings.looks))
        for (measure, title), some in curves.items()
    ]
    legend = findings.legend(curve.label for some in curves.values() for curve in some)
    return Plot("learning-curves", _TITLE, caption, panels, legend, key)


def curve_panels(entries: Sequence[Entry]) -> dict[tuple[str, str], list[Curve]]:
    """Reads each run's curves, by their measure and their panel's title."""
    panels = defaultdict(list)
    for entry in entries:
        for run in entry.runs:
            lines, kept = read_metrics(run), (run.finished() or {}).get("best_epoch")
            for panel, key in _measures(run.record.config.task):
                if by_epoch := {line["epoch"]: line[key] for line in lines if line.get(key) is not None}:
                    panels[panel].append(Curve(entry.label, by_epoch, kept))
    return dict(sorted(panels.items(), key=lambda item: item[0][0] != _LOSS))


def _measures(tasks: Sequence[str]) -> Iterator[tuple[tuple[str, str], str]]:
    yield (_LOSS, task_title(tasks[0]) if len(tasks) == 1 else "Loss over all questions"), "loss"
    for task in tasks:
        yield (f"Validation {metric_title([task], short=True)}", task_title(task)), f"validation_f1/{task}"


def _draw(measure: str, curves: Sequence[Curve], looks: Mapping[str, Look], axes: Axes) -> None:
    faint: Look = {"alpha": 0.65, "linewidth": 0.7} if len(curves) > _FEW_CURVES else {}
    for label, by_epoch, kept in curves:
        marked = [epoch == kept or len(by_epoch) == 1 for epoch in by_epoch]
        axes.plot(list(by_epoch), list(by_epoch.values()), markevery=marked, **faint, **looks[label])
    values = [value for curve in curves for value in curve.by_epoch.values()]
    top = 1.05 * axes.get_ylim()[1] if measure == _LOSS else max(1, *values)
    axes.set(xlabel="Epoch", ylabel=measure, ylim=(min(0, *values), top))
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
    axes.grid(axis="y")
