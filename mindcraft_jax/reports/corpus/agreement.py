"""How often the two players' answers agree."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mindcraft_jax.data.release_check import are_the_papers
from mindcraft_jax.game.pairing import reference_pairs
from mindcraft_jax.game.types import Game, Report
from mindcraft_jax.game.vocabulary import ANSWERS, KINDS, answer_class
from mindcraft_jax.reports.corpus.tenths import Outcome, Outcomes, tenth_of
from mindcraft_jax.tasks import statistics
from mindcraft_jax.tasks.f1 import confusion_matrix, weighted_f1
from mindcraft_jax.tasks.formatting import Column, Table, count_column, interval_column, score_column
from mindcraft_jax.tasks.published import AGREEMENT, HUMAN
from mindcraft_jax.tasks.statistics import Rate, game_interval
from mindcraft_jax.tasks.tables import TASK, task_title


@dataclass(frozen=True)
class Pair:
    """Both players' answers to one question."""

    second: int
    """Of the earlier report."""
    about_self: str
    about_other: str

    @property
    def agree(self) -> bool:
        return self.about_self == self.about_other


def answer_pairs(game: Game, kind: str) -> list[Pair]:
    """Pairs the players' answers as the authors do, leaving out pairs in which one player wrote both."""
    pairs = (_pair(reports, kind) for reports in reference_pairs(game.reports))
    return [pair for pair in pairs if pair]


def _pair(reports: tuple[Report, Report], kind: str) -> Pair | None:
    beliefs = sorted((report.belief(kind) for report in reports), key=lambda belief: belief.about != "self")
    answers = [ANSWERS[kind][answer_class(kind, one.answer)] for one in beliefs if one.answer is not None]
    if reports[0].player == reports[1].player or len(answers) < 2:
        return None
    return Pair(min(report.second for report in reports), *answers)


def agreement_rate(games: Sequence[Game], kind: str) -> Rate:
    return statistics.rate_of([[pair.agree for pair in answer_pairs(game, kind)] for game in games])


def agreement_outcomes(games: Sequence[Game]) -> Outcomes:
    return {
        (kind, ""): [
            Outcome(game.name, tenth_of(pair.second, game), pair.agree)
            for game in games
            for pair in answer_pairs(game, kind)
        ]
        for kind in KINDS
    }


def f1_title(games: Sequence[Game]) -> str:
    """Names the players' own score. It is called human only if no machine played any of the `games`."""
    return "Players' F1" if any(game.simulated for game in games) else "Human F1"


def human_table(games: Sequence[Game]) -> Table:
    rows, title = [], f1_title(games)
    published = "comparable" if are_the_papers(games) else "not comparable"
    for kind in KINDS:
        by_game = [pairs for game in games if (pairs := answer_pairs(game, kind))]
        answers = ([(pair.about_self, pair.about_other) for pair in pairs] for pairs in by_game)
        confusions = np.array([[confusion_matrix(game, ANSWERS[kind])] for game in answers])
        rate = agreement_rate(games, kind)
        f1 = float(weighted_f1(confusions.sum((0, 1)))) if by_game else None
        rows.append(
            [
                task_title(kind),
                *(statistics.pooled(rate), statistics.rate_interval(rate), f1, game_interval(confusions)),
                *(len(by_game), sum(map(len, by_game))),
                *(AGREEMENT[kind], HUMAN[kind], published),
            ]
        )
    columns = [
        TASK,
        *(score_column("Agreement"), interval_column("Agreement, 95% over games")),
        *(score_column(title), interval_column("F1, 95% over games")),
        *(count_column("Games"), count_column("Pairs")),
        *(score_column("Published agreement"), score_column("Published F1"), Column("Published is")),
    ]
    caption = (
        f"{title} is the weighted F1 of each guess about the partner, against what the partner said of "
        "themselves. The published values are Bara et al.'s (2021), on their own games; the paper does not "
        "say which player's answer it takes as right."
    )
    return Table("human", f"Agreement and {title[0].lower()}{title[1:]}", caption, columns, rows)
