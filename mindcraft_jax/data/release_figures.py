"""Compares the paper's statistics of its games with the same statistics of the games as we read them.

The paper counts 100 games where 102 were released, and its Table 1 has fewer lines than the logs. It does
not say how it timed a game or paired the reports. So each range is wide: it catches only a gross misreading.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from mindcraft_jax.data.release import released_games
from mindcraft_jax.game.pairing import reference_pairs
from mindcraft_jax.game.types import PLAYERS, Game
from mindcraft_jax.game.views import Question
from mindcraft_jax.game.vocabulary import KINDS
from mindcraft_jax.tasks.beliefs import TASKS
from mindcraft_jax.tasks.published import AGREEMENT, TABLE_1

_MIN_SHARE_PRESENT = 0.9
"""A figure is judged only if this share of the games behind it is here."""
_PILOT, _GAMES_PER_CONFIGURATION = "saved_logs", 8
# The published agreement may be of about 80 pairs alone, and a row of Table 1 is of about 25.
_AGREEMENT_GAP, _TABLE_1_GAP = 0.2, 0.35


@dataclass(frozen=True)
class Figure:
    """One statistic of the games, as we compute it and as the paper gives it."""

    name: str
    ours: float | None
    published: float
    accepted: tuple[float, float] | None = None
    """None for a figure that is only shown."""

    @property
    def too_far(self) -> bool:
        if self.accepted is None:
            return False
        return self.ours is None or not self.accepted[0] <= self.ours <= self.accepted[1]

    def cells(self) -> list[str]:
        accepted = " to ".join(map(_format_number, self.accepted or ()))
        return [
            self.name,
            _format_number(self.ours),
            _format_number(self.published),
            accepted,
            "FAR OFF" * self.too_far,
        ]

    def __str__(self) -> str:
        return f"“{self.name}” ({_format_number(self.ours)} against {_format_number(self.published)})"


def paper_figures(games: Sequence[Game], *, with_video: bool) -> list[Figure]:
    """Computes the paper's statistics on these games, which must all be of the 2021 release."""
    released = released_games("2021")
    pilot = [game for game in games if released[game.name].collection == _PILOT]
    groups = (
        (_corpus_figures(games, with_video), games, len(released)),
        (_table_1_figures(pilot), pilot, _GAMES_PER_CONFIGURATION * len(TABLE_1)),
    )
    return [
        figure if len(some) >= _MIN_SHARE_PRESENT * total else replace(figure, accepted=None)
        for figures, some, total in groups
        if some
        for figure in figures
    ]


def _corpus_figures(games: Sequence[Game], with_video: bool) -> Iterator[Figure]:
    lines, minutes = [len(game.utterances) for game in games], [game.seconds / 60 for game in games]
    materials = [len(game.plan.full) for game in games if game.plan]
    yield Figure("Utterances", sum(lines), 2091)
    yield _within_factor("Utterances a game", fmean(lines), 20.5, 1.25)
    yield Figure("Minutes", sum(minutes), 738.55)
    yield _within_factor("Minutes a game", fmean(minutes), 7.38, 1.5)
    yield Figure("Minutes of the shortest game", min(minutes), 1.37)
    yield Figure("Minutes of the longest game", max(minutes), 27.43)
    yield _within_factor("Pairs of reports a game", len(_pairs(games)) / len(games), 4, 1.5)
    yield Figure("Share of games with a plan", len(materials) / len(games), 1, (0.9, 1))
    yield _within_factor("Fewest materials in a plan", min(materials, default=None), 5, 2)
    yield _within_factor("Most materials in a plan", max(materials, default=None), 10, 2)
    if with_video:  # The authors' parser allows for missing videos, and nothing says how many are.
        filmed = fmean(f"player{player}" in game.videos for game in games for player in PLAYERS)
        yield Figure("Share of players with video", filmed, 1, (0.25, 1))
    for kind in KINDS:
        yield _agreement(f"Agreement on {kind}", games, kind, AGREEMENT[kind], _AGREEMENT_GAP)


def _table_1_figures(pilot: Sequence[Game]) -> Iterator[Figure]:
    for (skills, knowledge), row in TABLE_1.items():
        games = [
            game
            for game in pilot
            if game.plan
            and game.plan.disparate_skills == (skills == "disparate")
            and game.plan.disparate_knowledge == (knowledge == "disparate")
        ]
        name = f"Table 1, {skills} skills, {knowledge} knowledge:"
        lines, minutes = [len(game.utterances) for game in games], [game.seconds / 60 for game in games]
        yield _within_factor(f"{name} games", len(games), _GAMES_PER_CONFIGURATION, 2)
        yield _within_factor(f"{name} utterances a game", _mean(lines), row.utterances, 2)
        yield _within_factor(f"{name} minutes a game", _mean(minutes), row.seconds / 60, 2)
        for kind, published in zip(KINDS, row.agreement, strict=True):
            yield _agreement(f"{name} agreement on {kind}", games, kind, published, _TABLE_1_GAP)


def _within_factor(name: str, ours: float | None, published: float, factor: float) -> Figure:
    return Figure(name, ours, published, (published / factor, published * factor))


def _agreement(name: str, games: Sequence[Game], kind: str, published: float, gap: float) -> Figure:
    agreed = map(TASKS[f"agree_{kind}"].target, _pairs(games))
    share = _mean([one for one in agreed if one is not None])
    return Figure(name, share, published, (max(published - gap, 0), min(published + gap, 1)))


def _pairs(games: Sequence[Game]) -> list[Question]:
    pairs = (pair for game in games for pair in reference_pairs(game.reports))
    return [Question(first, second) for first, second in pairs if first.player != second.player]


def _mean(values: Sequence[float]) -> float | None:
    return fmean(values) if values else None


def _format_number(value: float | None) -> str:
    return "-" if value is None else f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
