"""The paper's Figure 3: chat before and after a question, by whether the players agreed on it."""

from collections.abc import Mapping, Sequence
from functools import partial

from matplotlib.axes import Axes

from mindcraft_jax.game.types import Game
from mindcraft_jax.game.vocabulary import KINDS, POPUP_SECONDS
from mindcraft_jax.reports.corpus.agreement import answer_pairs
from mindcraft_jax.reports.pages.document import Look, Panel, Part, Plot
from mindcraft_jax.reports.pages.drawing import GREEN, INK, RED, patch_look
from mindcraft_jax.tasks import statistics
from mindcraft_jax.tasks.formatting import Column, Table, count_column, interval_column, score_column
from mindcraft_jax.tasks.statistics import Rate
from mindcraft_jax.tasks.tables import TASK, task_title

FIGURE_3 = "Figure 3. Chat around a question"
_WINDOW_STARTS = {f"{POPUP_SECONDS} s before": -POPUP_SECONDS, f"{POPUP_SECONDS} s after": 0}
_SHADE = 0.75  # light enough for the interval to show
_INTERVAL: Look = {"color": INK, "marker": "|"}

Windows = Mapping[str, Sequence[Rate]]
"""By window: utterances a question where the players agreed, then where they did not."""


def chat_parts(games: Sequence[Game]) -> list[Part]:
    by_kind = {kind: _windows(games, kind) for kind in KINDS}
    caption = (
        "Both players' utterances in each window, as a mean over questions. A window that passes the end of "
        "the game counts what it holds."
    )
    panels = [Panel(task_title(kind), partial(_draw, windows), [1.1]) for kind, windows in by_kind.items()]
    legend = {
        "Answers match": patch_look(GREEN),
        "Mismatch": patch_look(RED, _SHADE),
        "95% over games": _INTERVAL,
    }
    return [Plot("figure3", FIGURE_3, caption, panels, legend), _table(by_kind)]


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
            *(task_title(kind), window),
            *map(statistics.rate_difference(*rates, paired=True).get, ("difference", "interval")),
            *map(statistics.pooled, rates),
            *(int(rate[:, 1].sum()) for rate in rates),
        ]
        for kind, windows in by_kind.items()
        for window, rates in windows.items()
    ]
    columns = [
        *(TASK, Column("Window"), score_column("Difference"), interval_column()),
        *map(score_column, ("Utterances, match", "Utterances, mismatch")),
        *map(count_column, ("Matches", "Mismatches")),
    ]
    caption = (
        "A difference is the mean number of utterances where the players' answers match, minus that where "
        "they do not. An interval that holds 0 is no evidence of one. None is adjusted for the others."
    )
    return Table("figure3", "Does more chat go with agreement?", caption, columns, rows)


def _draw(windows: Windows, axes: Axes) -> None:
    for at, rates in enumerate(windows.values()):
        for rate, shift, colour, alpha in zip(rates, (-0.18, 0.18), (GREEN, RED), (1, _SHADE), strict=True):
            axes.bar(at + shift, statistics.pooled(rate) or 0, 0.34, color=colour, alpha=alpha)
            if interval := statistics.rate_interval(rate):
                axes.plot([at + shift] * 2, interval, color=INK, marker="_")
    axes.set_xticks(range(len(windows)), [f"{window} a question" for window in windows])
    axes.set(ylabel="Mean utterances", ylim=(0, None))
    axes.grid(axis="y")
