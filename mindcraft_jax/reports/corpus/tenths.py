"""Matches by tenth of the game: the paper's Figure 2 for two players, and Figure 6 for a model."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, PercentFormatter
from numpy.polynomial import Polynomial

from mindcraft_jax.game.types import Game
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
from mindcraft_jax.reports.pages.drawing import BLUE, ORANGE, PAGE_INCHES, RED, add_legend
from mindcraft_jax.tasks import statistics

TENTHS = 10
_DEGREE = 3
_MIDDLES = (np.arange(TENTHS) + 0.5) / TENTHS


class Outcome(NamedTuple):
    game: str
    tenth: int
    matched: float
    """1 or 0, or the share of seeds that matched."""


def tenth_of(second: int, game: Game) -> int:
    return min(max(TENTHS * second // max(game.seconds, 1), 0), TENTHS - 1)


def by_tenth(outcomes: Sequence[Outcome]) -> Float[np.ndarray, "tenth 2"]:
    """Counts the matching answers and all answers in each tenth of the game."""
    return statistics.rate_of([[one.matched for one in outcomes if one.tenth == at] for at in range(TENTHS)])


def cubic_fit(counts: Float[np.ndarray, "tenth 2"]) -> Polynomial | None:
    """Fits a cubic to the tenths' shares by least squares, or gives None if fewer than four have one."""
    middles, shares = _shares(counts)
    return Polynomial.fit(middles, shares, _DEGREE) if len(shares) > _DEGREE else None


def _shares(counts: Float[np.ndarray, "tenth 2"]) -> tuple[np.ndarray, np.ndarray]:
    filled = counts[:, 1] > 0
    return _MIDDLES[filled], counts[filled, 0] / counts[filled, 1]


def tenth_parts(name: str, title: str, caption: str, outcomes: Mapping[str, Sequence[Outcome]]) -> list[Part]:
    """Makes the figure, the test of its trend and its table, from each task's `outcomes`."""
    counts = {task: by_tenth(some) for task, some in outcomes.items()}
    caption += " The curve is a cubic through the crosses, each weighted alike; it takes four of them."
    rows = -(-len(counts) // 3)
    return [
        Plot(
            name, title, caption, (PAGE_INCHES, 0.7 + 3.4 * rows), lambda figure: _draw(figure, counts, rows)
        ),
        _trend_table(name, outcomes),
        _counts_table(name, counts),
    ]


def _trend_table(name: str, outcomes: Mapping[str, Sequence[Outcome]]) -> Table:
    rows = []
    for task, some in outcomes.items():
        halves: dict[str, tuple[list, list]] = defaultdict(lambda: ([], []))
        for one in some:
            halves[one.game][one.tenth >= TENTHS // 2].append(one.matched)
        early, late = (statistics.rate_of([game[half] for game in halves.values()]) for half in (0, 1))
        compared = statistics.rate_difference(late, early, paired=True)
        change = compared["difference"], compared["interval"]
        rows.append(
            [task_title(task), len(halves), statistics.pooled(early), statistics.pooled(late), *change]
        )
    shares = map(score_column, ("First half", "Second half", "Change"))
    return Table(
        f"{name}-trend",
        "Does the share of matches change during a game?",
        "The share that match in each half of the game. An interval that holds 0 is no evidence of change.",
        [Column("Question"), count_column("Games"), *shares, interval_column()],
        rows,
    )


def _counts_table(name: str, counts: Mapping[str, np.ndarray]) -> Table:
    rows = []
    for task, tenths in counts.items():
        fit = cubic_fit(tenths)
        for at, (matched, total) in enumerate(tenths.tolist()):
            shares = [matched / total, float(fit(_MIDDLES[at])) if fit else None] if total else [None, None]
            rows.append([task_title(task), at + 1, int(total), matched, *shares])
    columns = [
        Column("Question"),
        *map(count_column, ("Tenth", "Questions")),
        Column("Matches", "{:g}".format),
    ]
    return Table(
        name,
        "Matches in each tenth",
        "The numbers behind the figure.",
        [*columns, score_column("Share"), score_column("Cubic fit")],
        rows,
        folded=True,
    )


def _draw(figure: Figure, counts: Mapping[str, np.ndarray], rows: int) -> None:
    grid = figure.add_gridspec(2 * rows, min(len(counts), 3), height_ratios=(3, 2) * rows)
    for at, (task, tenths) in enumerate(counts.items()):
        row, column = divmod(at, 3)
        above = figure.add_subplot(grid[2 * row, column], title=task_title(task))
        _draw_shares(above, tenths)
        _draw_counts(figure.add_subplot(grid[2 * row + 1, column], sharex=above), tenths)
    figure.align_ylabels()
    add_legend(
        figure,
        [
            (Line2D([], [], color=RED, marker="x", linestyle=""), "Share that match"),
            (Line2D([], [], color=RED), "Cubic fit"),
            (Patch(color=BLUE), "Match"),
            (Patch(color=ORANGE), "Mismatch"),
        ],
    )


def _draw_shares(axes: Axes, counts: np.ndarray) -> None:
    axes.plot(*_shares(counts), "x", color=RED, markeredgewidth=1.6, clip_on=False)
    if fit := cubic_fit(counts):
        axes.plot(*fit.linspace(), color=RED, linewidth=1.5)
    axes.set(ylim=(0, 1), yticks=(0, 0.25, 0.5, 0.75, 1), ylabel="Share that match")
    axes.tick_params(labelbottom=False)
    axes.grid(axis="y")


def _draw_counts(axes: Axes, counts: np.ndarray) -> None:
    matched, total = counts.T
    axes.bar(_MIDDLES - 0.02, matched, 0.04, color=BLUE)
    axes.bar(_MIDDLES + 0.02, total - matched, 0.04, color=ORANGE)
    axes.set(xlim=(0, 1), xlabel="Share of the game played", ylabel="Questions")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.yaxis.set_major_locator(MaxNLocator(3, integer=True))
