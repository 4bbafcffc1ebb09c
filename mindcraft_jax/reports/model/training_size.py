"""The score by the number of training games, for a sweep over `train_games`."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from matplotlib.axes import Axes

from mindcraft_jax.data.prepared import answered_views
from mindcraft_jax.reports.model.findings import Entry, Findings, model_name
from mindcraft_jax.reports.pages.document import Look, Panel, Part, Plot, counted
from mindcraft_jax.reports.pages.drawing import INK, patch_look, with_baseline_looks
from mindcraft_jax.tasks.formatting import Table, count_column, score_column
from mindcraft_jax.tasks.scores import headline
from mindcraft_jax.tasks.tables import (
    MODEL,
    TASK,
    baseline_cells,
    baseline_titles,
    metric_title,
    score_cells,
    task_title,
)

_BAND = 0.13
_NEAREST_TICKS = 0.09  # of the axis. A label that is nearer to the one before it goes a line lower.


class _Point(NamedTuple):
    games: float
    entry: Entry
    scores: Mapping[str, Any]


Curves = Mapping[str, Sequence[_Point]]
"""By the settings' name without their `train_games`."""


def training_size_parts(findings: Findings) -> Iterator[Part]:
    """Yields the figure and its table, if the settings of a sweep differ in `train_games`."""
    sizes = {entry.config.train_games for entry in findings.entries if entry.config and entry.scores}
    if len(sizes) < 2 or not findings.is_sweep:
        return
    by_task = {task: _curves(findings, task) for task in findings.models}
    points = [
        (task, point) for task, curves in by_task.items() for curve in curves.values() for point in curve
    ]
    titles = baseline_titles(point.scores for _, point in points)
    # A curve looks like its model with the most games.
    looks = {
        name: findings.looks[own[-1].entry.label] for some in by_task.values() for name, own in some.items()
    }
    drawn = [
        title
        for key, title in titles.items()
        if any(one.scores["baselines"].get(key) is not None for _, one in points)
    ]
    legend = with_baseline_looks(looks, [*looks, *drawn])
    if any(point.scores["game_interval"] for _, point in points):
        legend["95% over games"] = patch_look(INK, _BAND)
    fewest, *more = sorted({len(point.scores["by_seed"]) for _, point in points})
    seeds = f"{fewest} to {more[-1]} seeds" if more else counted(fewest, "seed")
    panels = [
        Panel(task_title(task), partial(_draw, task, curves, legend, findings.axis_label(task)))
        for task, curves in by_task.items()
    ]
    title = f"{metric_title(by_task)} {findings.where}, by the number of training games"
    caption = "Each seed draws its own training games."
    yield Plot("training-games", title, caption, panels, legend, f"Each point is the mean of {seeds}.")
    metric = score_column(metric_title(by_task, short=True))
    rows = [
        {TASK: task_title(task), MODEL: point.entry.label, count_column("Training games"): point.games}
        | score_cells(task, point.scores, metric)
        | baseline_cells(point.scores, titles)
        for task, point in points
    ]
    yield Table.of("training-games", title, caption, rows, folded=True)


def _curves(findings: Findings, task: str) -> Curves:
    curves = defaultdict(list)
    for entry in findings.models[task]:
        assert entry.config is not None
        others = [part for part in entry.label.split(", ") if not part.startswith("train_games=")]
        point = _Point(_games(findings, entry), entry, entry.scores[task])
        curves[", ".join(others) or model_name(entry.config)].append(point)
    return {name: sorted(curve, key=lambda point: point.games) for name, curve in curves.items()}


def _games(findings: Findings, entry: Entry) -> float:
    """Counts the training games. With no limit, they are those with answers, averaged over folds."""
    assert entry.config is not None
    if entry.config.train_games:
        return entry.config.train_games
    unanswered = findings.games.keys() - {
        view.game.name for view in answered_views(entry.config, [*findings.games.values()])
    }
    pools = [{*run.record.dataset.training_games} - unanswered for run in entry.runs if run.record.dataset]
    if not any(pools):  # the runs' records are gone, so the dataset has to say
        pools = [{name for name, game in findings.games.items() if game.split == "train"} - unanswered]
    return max(sum(map(len, pools)) / len(pools), 1)


def _draw(task: str, curves: Curves, looks: Mapping[str, Look], axis_label: str, axes: Axes) -> None:
    baselines = set()
    for name, curve in curves.items():
        games, values = [point.games for point in curve], [headline(task, point.scores) for point in curve]
        axes.plot(games, values, **looks[name], zorder=3)
        spans = (
            point.scores["game_interval"] or [value] * 2 for point, value in zip(curve, values, strict=True)
        )
        low, high = zip(*spans, strict=True)
        axes.fill_between(games, low, high, color=looks[name]["color"], alpha=_BAND, linewidth=0)
        for key, title in baseline_titles(point.scores for point in curve).items():
            baselines.add((title, tuple(games), tuple(point.scores["baselines"].get(key) for point in curve)))
    for title, sizes, scores in sorted(one for one in baselines if None not in one[2]):
        axes.plot(sizes, scores, **looks[title])
    axes.set(xscale="log", xlabel="Training games (logarithmic scale)", ylabel=axis_label)
    _tick_points(axes, [point for curve in curves.values() for point in curve])
    axes.grid(axis="y")


def _tick_points(axes: Axes, points: Sequence[_Point]) -> None:
    """Puts a tick at each number of games, and says which is all of them."""
    every = {point.games for point in points if point.entry.config and not point.entry.config.train_games}
    ticks, labels, last = sorted({point.games for point in points}), [], 0.0
    for games in ticks:
        is_near = games < last * (ticks[-1] / ticks[0]) ** _NEAREST_TICKS
        labels.append("\n" * is_near + f"{games:,.0f}" + "\n(all)" * (games in every))
        last = last if is_near else games
    axes.set_xticks(ticks, labels)
    axes.minorticks_off()
