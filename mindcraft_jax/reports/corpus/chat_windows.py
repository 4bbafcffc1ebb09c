"""The paper's Figure 3: chat before and after a question, by whether the players agreed on it."""

from collections.abc import Mapping, Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from mindcraft_jax.game.types import Game
from mindcraft_jax.game.vocabulary import KINDS, POPUP_SECONDS
from mindcraft_jax.reports.corpus.agreement import answer_pairs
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
from mindcraft_jax.reports.pages.drawing import BLUE, INK, ORANGE, PAGE_INCHES, add_legend
from mindcraft_jax.tasks import statistics
from mindcraft_jax.tasks.statistics import Rate

FIGURE_3 = "Figure 3. Chat around a question"
_WINDOW_STARTS = {f"{POPUP_SECONDS} s before": -POPUP_SECONDS, f"{POPUP_SECONDS} s after": 0}

Windows = Mapping[str, Sequence[Rate]]
"""By window: utterances a question where the players agreed, then where they did not."""


def chat_parts(games: Sequence[Game]) -> list[Part]:
    by_kind = {kind: _windows(games, kind) for kind in KINDS}
    caption = (
        "Both players' utterances in each window, as a mean over questions. A window that passes the end of "
        "the game counts what it holds."
    )
    plot = Plot("figure3", FIGURE_3, caption, (PAGE_INCHES, 3.4), lambda figure: _draw(figure, by_kind))
    return [plot, _table(by_kind)]


def _windows(games: Sequence[Game], kind: str) -> Windows:
    def said(game: Game, offset: int, agree: bool) -> list[int]:
        starts = (pair.second + offset for pair in answer_pairs(game, kind) if pair.agree == agree)
        return [sum(0 <= line.second - start < POPUP_SECONDS for line in game.utterances) for start in starts]

    return {
        window: [statistics.rate_of([said(game, offset, agree) for game in games]) for agree in (True, False)]
        for window, offset in _WINDOW_STARTS.items()
    }


def _table(by_kind: Mapping[str, Windows]) -> Table:
    rows = [
        [
            *(task_title(kind), window, *(int(rate[:, 1].sum()) for rate in rates)),
            *map(statistics.pooled, rates),
            *map(statistics.rate_difference(*rates, paired=True).get, ("difference", "interval")),
        ]
        for kind, windows in by_kind.items()
        for window, rates in windows.items()
    ]
    columns = [
        *map(Column, ("Question", "Window")),
        *map(count_column, ("Matches", "Mismatches")),
        *map(score_column, ("Utterances, match", "Utterances, mismatch", "Difference")),
        interval_column(),
    ]
    caption = "An interval that holds 0 is no evidence of a difference. None is adjusted for the others."
    return Table("figure3", "Does more chat go with agreement?", caption, columns, rows)


def _draw(figure: Figure, by_kind: Mapping[str, Windows]) -> None:
    panels = figure.subplots(1, len(by_kind), sharey=True)
    for axes, (kind, windows) in zip(panels, by_kind.items(), strict=True):
        axes.set_title(task_title(kind))
        _draw_panel(axes, windows)
    panels[0].set(ylabel="Mean utterances", ylim=(0, None))
    interval = Line2D([], [], color=INK, marker="|")
    add_legend(
        figure,
        [(Patch(color=BLUE), "Match"), (Patch(color=ORANGE), "Mismatch"), (interval, "95% over games")],
    )


def _draw_panel(axes: Axes, windows: Windows) -> None:
    for at, rates in enumerate(windows.values()):
        for rate, shift, colour in zip(rates, (-0.18, 0.18), (BLUE, ORANGE), strict=True):
            axes.bar(at + shift, statistics.pooled(rate) or 0, 0.34, color=colour)
            if interval := statistics.rate_interval(rate):
                axes.plot([at + shift] * 2, interval, color=INK, marker="_", linewidth=1.1)
    axes.set_xticks(range(len(windows)), list(windows))
    axes.grid(axis="y")
