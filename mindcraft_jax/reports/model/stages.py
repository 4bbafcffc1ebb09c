"""Scores at each tenth of a game, for tasks that are predicted so, such as missing recipes."""

from collections.abc import Iterator, Mapping
from functools import partial

from matplotlib.axes import Axes

from mindcraft_jax.reports.model.findings import Entry, Findings
from mindcraft_jax.reports.pages.document import Look, Panel, Part, Plot
from mindcraft_jax.reports.pages.drawing import with_baseline_looks
from mindcraft_jax.tasks.formatting import Table, score_column
from mindcraft_jax.tasks.scores import headline
from mindcraft_jax.tasks.tables import MODEL, TASK, baseline_titles, metric_notes, metric_title, task_title
from mindcraft_jax.tasks.task import STAGES

Curves = dict[str, list[float]]
"""The score at each stage, by the name of a model or a baseline."""


def stage_parts(findings: Findings) -> Iterator[Part]:
    by_task = {
        task: _curves(task, entries)
        for task, entries in findings.close_up.items()
        if "curve" in entries[0].scores[task]
    }
    if not by_task:
        return
    legend = with_baseline_looks(findings.looks, (name for curves in by_task.values() for name in curves))
    panels = [
        Panel(task_title(task), partial(_draw, curves, legend, findings.axis_label(task)))
        for task, curves in by_task.items()
    ]
    title = f"{metric_title(by_task)} {findings.where}, by how much of the game was seen"
    caption = "A baseline that reads no chat never changes. A task's main score is the one at 100%."
    yield Plot("stages", title, caption, panels, legend)
    rows = [
        [task_title(task), name, *own] for task, curves in by_task.items() for name, own in curves.items()
    ]
    columns = [TASK, MODEL, *map(score_column, STAGES)]
    yield Table("stages", title, " ".join([caption, *metric_notes(by_task)]), columns, rows, folded=True)


def _curves(task: str, entries: list[Entry]) -> Curves:
    curves = {
        one.label: [headline(task, stage) for stage in one.scores[task]["curve"].values()] for one in entries
    }
    scores = entries[0].scores[task]
    for name, title in baseline_titles([scores]).items():
        if scores["baselines"][name] is not None:
            curves[title] = [stage["baselines"][name] for stage in scores["curve"].values()]
    return curves


def _draw(curves: Curves, looks: Mapping[str, Look], axis_label: str, axes: Axes) -> None:
    for name, values in curves.items():
        axes.plot(STAGES, values, **looks[name])
    axes.update_datalim([(0, 0), (0, 1)])
    axes.set(xlabel="Share of the game seen", ylabel=axis_label, xticks=range(0, len(STAGES), 2))
    axes.grid(axis="y")
