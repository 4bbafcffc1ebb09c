"""A sweep over `train_games`: the score by the number of training games."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from mindcraft_jax.data.prepared import answered_views
from mindcraft_jax.reports.model.findings import Entry, Findings
from mindcraft_jax.reports.model.score_tables import intervals
from mindcraft_jax.reports.pages.document import (
    Column,
    Part,
    Plot,
    Table,
    count_column,
    interval_column,
    score_column,
    task_title,
)
from mindcraft_jax.reports.pages.drawing import PAGE_INCHES, add_legend, model_colours
from mindcraft_jax.tasks.scores import headline
from mindcraft_jax.tasks.tables import metric_title

_TITLE = "Scores by the number of training games"


class _Point(NamedTuple):
    games: float
    score: float
    over_games: Sequence[float] | None
    over_seeds: Sequence[float] | None


def training_size_parts(findings: Findings) -> Iterator[Part]:
    """The section on training size. It is empty unless the settings differ in `train_games`."""
    entries = [entry for entry in findings.entries if entry.config and entry.scores]
    if len({entry.config.train_games for entry in entries if entry.config}) < 2:
        return
    curves: dict[str, dict[str, list[_Point]]] = {}
    for entry in entries:
        others = [part for part in entry.label.split(", ") if not part.startswith("train_games=")]
        for task, scores in entry.scores.items():
            curve = curves.setdefault(task, {}).setdefault(", ".join(others) or "Model", [])
            curve.append(_Point(_games(findings, entry), headline(task, scores), *intervals(task, scores)))
            curve.sort(key=lambda point: point.games)
    caption = "Each seed draws its own games. The band is the 95% interval over the scored games."
    rows = -(-len(curves) // 3)
    inches = (PAGE_INCHES * min(len(curves), 3) / 3, 0.7 + 2.7 * rows)
    yield Plot("training-games", _TITLE, caption, inches, partial(_draw, curves=curves, rows=rows))
    columns = [*map(Column, ("Question", "Model")), count_column("Training games")]
    columns += [
        score_column(metric_title(curves, short=True)),
        *map(interval_column, ("95% over games", "95% over seeds")),
    ]
    points = [
        [task_title(task), label, *point]
        for task, some in curves.items()
        for label, curve in some.items()
        for point in curve
    ]
    yield Table("training-games", _TITLE, "The numbers behind the figure.", columns, points, folded=True)


def _games(findings: Findings, entry: Entry) -> float:
    """The number of training games. With no limit, it counts those with answers, averaged over folds."""
    assert entry.config is not None
    if entry.config.train_games:
        return entry.config.train_games
    unanswered = findings.games.keys() - {
        view.game.name for view in answered_views(entry.config, [*findings.games.values()])
    }
    pools = [{*run.record.dataset.training_games} - unanswered for run in entry.runs if run.record.dataset]
    return sum(map(len, pools)) / max(len(pools), 1)


def _draw(figure: Figure, curves: Mapping[str, Mapping[str, Sequence[_Point]]], rows: int) -> None:
    labels = dict.fromkeys(label for some in curves.values() for label in some)
    colours = dict(zip(labels, model_colours(), strict=False))
    for at, (task, some) in enumerate(curves.items(), 1):
        axes = figure.add_subplot(rows, min(len(curves), 3), at, title=task_title(task))
        for label, curve in some.items():
            games = [point.games for point in curve]
            axes.plot(games, [point.score for point in curve], color=colours[label], marker="o", markersize=4)
            low, high = zip(*(point.over_games or [point.score] * 2 for point in curve), strict=True)
            axes.fill_between(games, low, high, color=colours[label], alpha=0.15, linewidth=0)
        axes.set(xlabel="Training games", ylabel=metric_title([task]), xlim=(0, None))
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        axes.grid(axis="y")
    add_legend(
        figure, [(Line2D([], [], color=colour, marker="o"), label) for label, colour in colours.items()]
    )
