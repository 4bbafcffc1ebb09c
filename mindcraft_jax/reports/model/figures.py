"""The report's figures: the paper's Figure 5, learning curves and confusion matrices."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from mindcraft_jax.game.vocabulary import ANSWERS
from mindcraft_jax.reports.model.findings import Entry, Findings
from mindcraft_jax.reports.model.score_tables import intervals, published_score
from mindcraft_jax.reports.pages.document import (
    Column,
    LeftOut,
    Part,
    Plot,
    Table,
    count_column,
    plain,
    task_title,
)
from mindcraft_jax.reports.pages.drawing import GREEN, GREY, INK, ORANGE, PAGE_INCHES, add_legend
from mindcraft_jax.runs.metrics_log import read_metrics
from mindcraft_jax.tasks.formatting import number
from mindcraft_jax.tasks.published import HUMAN
from mindcraft_jax.tasks.scores import Scores, headline
from mindcraft_jax.tasks.statistics import Interval
from mindcraft_jax.tasks.tables import baseline_titles, metric_title

_LONGEST_LABEL_IN_THREE_COLUMNS = 20
_FEW_ANSWERS = 3
_POINTER = {"marker": "v", "linestyle": "", "markeredgecolor": INK, "markeredgewidth": 0.8, "markersize": 5}
_MARKS: dict[str, tuple[float, dict]] = {
    "95% over games": (0, {"color": INK, "linewidth": 1.1, "marker": "|", "markersize": 5}),
    "95% over seeds": (0.24, {"color": INK, "linewidth": 2.5, "solid_capstyle": "butt"}),
    "Published": (-0.4, {**_POINTER, "color": ORANGE}),
    "Published, not comparable": (-0.4, {**_POINTER, "color": "white"}),
}
"""Each mark's distance below the middle of its bar, and its look."""
_MODEL = "#7aa7d6"  # light enough for the marks to show


class _Bar(NamedTuple):
    label: str
    value: float
    colour: str
    marks: Mapping[str, Interval | Sequence[float] | None]
    """Where each of `_MARKS` is drawn, if it is."""


def figure_5(findings: Findings) -> Plot:
    bars = {task: list(_bars(findings, task)) for task in findings.featured}
    longest = max(len(bar.label) for some in bars.values() for bar in some)
    columns = min(len(bars), 3 if longest <= _LONGEST_LABEL_IN_THREE_COLUMNS else 1)
    rows = -(-len(bars) // columns)
    return Plot(
        "figure5",
        "Figure 5. Models and baselines",
        "A baseline that lies inside a model's interval over games has not clearly been beaten.",
        (PAGE_INCHES, 0.7 + rows * (0.9 + 0.33 * max(map(len, bars.values())))),
        lambda figure: _draw_scores(figure, bars, rows, columns),
    )


def _bars(findings: Findings, task: str) -> Iterator[_Bar]:
    # Protocols ask different questions, so each set of baselines follows the models that it belongs to.
    groups: dict[tuple, list[Entry]] = defaultdict(list)
    for entry in findings.entries:
        if task in entry.scores:
            groups[tuple(entry.scores[task]["baselines"].items())].append(entry)
    for baselines, entries in groups.items():
        for entry in entries:
            scores, paper = entry.scores[task], published_score(entry, task, findings.split)
            marks = dict(zip(("95% over games", "95% over seeds"), intervals(task, scores), strict=True))
            marks[_published_mark(findings.comparable(entry))] = paper and paper[:1]
            yield _Bar(entry.label, headline(task, scores), _MODEL, marks)
        titles = baseline_titles(entry.scores[task] for entry in entries)
        for name, value in baselines:
            title = titles[name]
            if value is not None and name != "human":
                yield _Bar(title, value, GREY, {})
            elif value is not None:
                # The authors score one player against the other, where this baseline scores both ways.
                yield _Bar(
                    title, value, GREEN, {_published_mark(False): [HUMAN[task]]} if task in HUMAN else {}
                )


def _published_mark(comparable: bool) -> str:
    return "Published" if comparable else "Published, not comparable"


def _draw_scores(figure: Figure, bars: Mapping[str, Sequence[_Bar]], rows: int, columns: int) -> None:
    for at, (task, some) in enumerate(bars.items(), 1):
        _draw_panel(
            figure.add_subplot(rows, columns, at, title=task_title(task), xlabel=metric_title([task])), some
        )
    used = {name for some in bars.values() for bar in some for name, places in bar.marks.items() if places}
    legend: list[tuple[Artist, str]] = [(Patch(color=_MODEL), "Model"), (Patch(color=GREY), "Baseline")]
    add_legend(
        figure, legend + [(Line2D([], [], **_MARKS[name][1]), name) for name in _MARKS if name in used]
    )


def _draw_panel(axes: Axes, bars: Sequence[_Bar]) -> None:
    labels, values, colours, _ = zip(*bars, strict=True)
    axes.barh(range(len(bars)), values, 0.68, color=colours)
    low, high = min(0, *values), max(1, *values)  # a task from outside may have any scale
    for row, bar in enumerate(bars):
        marks = {name: places for name, places in bar.marks.items() if places}
        for name, places in marks.items():
            shift, look = _MARKS[name]
            axes.plot(places, [row + shift] * len(places), **look)
        end = min(max([bar.value, *(places[1] for places in marks.values() if len(places) > 1)]), high)
        axes.text(end + 0.035 * (high - low), row, number(bar.value), va="center", size=9)
    axes.set_yticks(range(len(bars)), labels)
    axes.set(xlim=(low, high), ylim=(len(bars) - 0.4, -0.7))
    if (low, high) == (0, 1):
        axes.set_xticks([0, 0.25, 0.5, 0.75, 1], ["0", "0.25", "0.5", "0.75", "1"])
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="x")


_TITLE = "Learning curves"
_LOSS = "Training loss"


class Curve(NamedTuple):
    label: str
    by_epoch: Mapping[int, float]
    kept_epoch: int | None


Panels = Mapping[tuple[str, str], Sequence[Curve]]
"""By measure and title."""


def learning_curves(entries: Sequence[Entry]) -> Part:
    panels = curve_panels(entries)
    if not panels:
        return LeftOut(_TITLE, "No training was logged in this folder.")
    columns = len(panels) if len(panels) <= 4 else 3
    rows = -(-len(panels) // columns)
    caption = "One line for each seed and fold. A dot marks the epoch whose weights were kept."
    if any(run.record.chooses_checkpoint for entry in entries for run in entry.runs):
        caption += " Where validation games chose it, its score on them is optimistic."
    inches = (PAGE_INCHES, 0.7 + 2.5 * rows)
    return Plot(
        "learning-curves", _TITLE, caption, inches, lambda figure: _draw_curves(figure, panels, rows, columns)
    )


def curve_panels(entries: Sequence[Entry]) -> Panels:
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


def _draw_curves(figure: Figure, panels: Panels, rows: int, columns: int) -> None:
    labels = list(dict.fromkeys(curve.label for curves in panels.values() for curve in curves))
    looks: dict[str, dict] = {
        label: {"color": colormaps["tab10"](at % 10), "linestyle": ("-", "--", ":", "-.")[at // 10 % 4]}
        for at, label in enumerate(labels)
    }
    for at, ((measure, title), curves) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(rows, columns, at, title=title, xlabel="Epoch", ylabel=measure)
        weight: dict = {"alpha": 0.55, "linewidth": 0.8} if len(curves) > 6 else {"linewidth": 1.5}
        for label, by_epoch, kept in curves:
            marker = "." if len(by_epoch) == 1 else ""
            axes.plot(list(by_epoch), list(by_epoch.values()), marker=marker, **weight, **looks[label])
            if kept and kept in by_epoch:
                axes.plot(kept, by_epoch[kept], "o", color=looks[label]["color"], ms=6, mec="white", zorder=3)
        values = [value for curve in curves for value in curve.by_epoch.values()]
        axes.set_ylim(min(0, *values), 1.05 * axes.get_ylim()[1] if measure == _LOSS else max(1, *values))
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
        axes.grid(axis="y")
    legend: list[tuple[Artist, str]] = [(Line2D([], [], **look), label) for label, look in looks.items()]
    add_legend(figure, [*legend, (Line2D([], [], color=INK, marker="o", ms=4, linestyle=""), "Kept epoch")])


_CAPTION = (
    "Rows are right answers, columns predictions. Counts add up the seeds; shade is the share of the row."
)


def confusion_parts(scores: Scores) -> Iterator[Part]:
    scores = {task: one for task, one in scores.items() if "confusion" in one}
    if not scores:
        return
    large = [task for task, one in scores.items() if len(one["answers"]) > _FEW_ANSWERS]
    if small := {task: one for task, one in scores.items() if task not in large}:
        inches = (min(PAGE_INCHES, 3.7 * len(small)), 3.3)
        yield Plot(
            "confusion", "Confusion matrices", _CAPTION, inches, partial(_draw_confusions, scores=small)
        )
    for task in large:
        title = f"Confusion matrix: {task_title(task).lower()}"
        side = 7.2 if len(scores[task]["answers"]) <= len(ANSWERS["task"]) else 9.4
        yield Plot(
            "confusion-" + re.sub(r"\W", "-", task),
            title,
            _CAPTION,
            (side + 0.2, side),
            partial(_draw_confusions, scores={task: scores[task]}),
        )
    rows = [
        [task_title(task), one["answers"][right], one["answers"][guess], one["confusion"][right][guess]]
        for task, one in scores.items()
        for right, guess in zip(*np.nonzero(one["confusion"]), strict=True)
    ]
    columns = [*map(Column, ("Question", "Right answer", "Predicted")), count_column("Count")]
    yield Table("confusion", "Confusion counts", "Every cell that is not 0.", columns, rows, folded=True)


def _draw_confusions(figure: Figure, scores: Scores) -> None:
    for at, (task, one) in enumerate(scores.items(), 1):
        _draw_matrix(figure.add_subplot(1, len(scores), at, title=task_title(task)), one)


def _draw_matrix(axes: Axes, scores: Mapping[str, Any]) -> None:
    counts, labels = np.array(scores["confusion"]), [plain(answer) for answer in scores["answers"]]
    shares, many = counts / np.maximum(counts.sum(1, keepdims=True), 1), len(labels) > _FEW_ANSWERS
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
