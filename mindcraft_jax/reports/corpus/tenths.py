"""Matches by tenth of the game: the paper's Figure 2 for two players, and Figure 6 for a model."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import starmap
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter
from numpy.polynomial import Polynomial

from mindcraft_jax.game.types import Game
from mindcraft_jax.reports.pages.document import Look, Panel, Part, Plot
from mindcraft_jax.reports.pages.drawing import GREEN, GREY, RED, patch_look
from mindcraft_jax.tasks import statistics
from mindcraft_jax.tasks.formatting import Cells, Column, Table, count_column, score_column
from mindcraft_jax.tasks.tables import MODEL, OVER_GAMES, TASK, task_title

TENTHS = 10
_DEGREE = 3
_MIDDLES = (np.arange(TENTHS) + 0.5) / TENTHS
_MATCHES = Column("Matches", "{:g}".format)


class Outcome(NamedTuple):
    game: str
    tenth: int
    matched: float
    """1 or 0, or the share of seeds that matched."""


Outcomes = Mapping[tuple[str, str], Sequence[Outcome]]
"""By task and model. The players' agreement has an empty name for its model."""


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


def tenth_parts(
    name: str, title: str, meaning: str, outcomes: Outcomes, looks: Mapping[str, Look]
) -> list[Part]:
    """Makes the figure, the test of its trend and its table. `meaning` says what a match is."""
    counts: dict[str, dict[str, np.ndarray]] = defaultdict(dict)
    for (task, model), some in outcomes.items():
        counts[task][model] = by_tenth(some)
    several = any(len(by_model) > 1 for by_model in counts.values())
    bars = {"Questions": GREY} if several else {"Match": GREEN, "Mismatch": RED}
    panels = [
        Panel(task_title(task), partial(_draw, by_model, looks, bars), (0.85, 0.5))
        for task, by_model in counts.items()
    ]
    legend = {model or "Share that match": look for model, look in looks.items()}
    legend |= {label: patch_look(colour) for label, colour in bars.items()}
    fit = "The cubic is fitted to the tenths' shares, each weighted alike, and needs four of them."
    trend = f"{meaning} An interval that holds 0 is no evidence of change."
    return [
        Plot(name, title, fit, panels, legend, f"{meaning} A line is a cubic fit."),
        Table.of(
            f"{name}-trend",
            "Does the share of matches change during a game?",
            trend,
            list(starmap(_trend_row, outcomes.items())),
        ),
        Table.of(
            name,
            "Matches in each tenth of the game",
            f"{meaning} {fit}",
            list(_count_rows(counts)),
            folded=True,
            labels=2 + any(looks),
        ),
    ]


def _names(task: str, model: str) -> Cells:
    return {TASK: task_title(task), MODEL: model} if model else {TASK: task_title(task)}


def _trend_row(key: tuple[str, str], outcomes: Sequence[Outcome]) -> Cells:
    halves: dict[str, tuple[list, list]] = defaultdict(lambda: ([], []))
    for one in outcomes:
        halves[one.game][one.tenth >= TENTHS // 2].append(one.matched)
    early, late = (statistics.rate_of([game[half] for game in halves.values()]) for half in (0, 1))
    compared = statistics.rate_difference(late, early, paired=True)
    return {
        **_names(*key),
        score_column("Change"): compared["difference"],
        OVER_GAMES: compared["interval"],
        score_column("First half"): statistics.pooled(early),
        score_column("Second half"): statistics.pooled(late),
        count_column("Games"): len(halves),
    }


def _count_rows(counts: Mapping[str, Mapping[str, np.ndarray]]) -> Iterator[Cells]:
    for task, by_model in counts.items():
        for model, tenths in by_model.items():
            fit = cubic_fit(tenths)
            for at, (matched, total) in enumerate(tenths.tolist()):
                yield {
                    **_names(task, model),
                    count_column("Tenth"): at + 1,
                    score_column("Share"): matched / total if total else None,
                    score_column("Cubic fit"): float(fit(_MIDDLES[at])) if fit and total else None,
                    _MATCHES: matched,
                    count_column("Questions"): int(total),
                }


def _draw(
    counts: Mapping[str, np.ndarray],
    looks: Mapping[str, Look],
    bars: Mapping[str, str],
    above: Axes,
    below: Axes,
) -> None:
    for model, tenths in counts.items():
        look = looks[model]
        above.plot(*_shares(tenths), linestyle="", color=look["color"], marker=look["marker"], clip_on=False)
        if fit := cubic_fit(tenths):
            above.plot(*fit.linspace(), **look, markersize=0)
    above.set(xlim=(0, 1), ylim=(0, 1), yticks=(0, 0.5, 1), xticklabels=[], ylabel="Matches")
    above.grid(axis="y")

    matched, total = tenths.T  # every model has the same total
    heights = {"Questions": (0, total), "Match": (-0.02, matched), "Mismatch": (0.02, total - matched)}
    for label, colour in bars.items():
        shift, values = heights[label]
        below.bar(_MIDDLES + shift, values, 0.08 / len(bars), color=colour)
    below.set(xlim=(0, 1), xlabel="Share of the game played", ylabel="Questions")
    below.xaxis.set_major_formatter(PercentFormatter(1))
    below.yaxis.set_major_locator(MaxNLocator(2, integer=True))
    above.yaxis.set_major_formatter(PercentFormatter(1))
