"""What is measured of a team. A measure adds up a tally of each deal, and scores the sum."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from jaxtyping import Float

from mindcraft_jax.game.types import PLAYERS
from mindcraft_jax.game.vocabulary import ANSWERS, KINDS
from mindcraft_jax.lab.sim.recording import FINISHED
from mindcraft_jax.lab.teams.accuracy import Judged, judged_answers
from mindcraft_jax.lab.teams.games import DealResult
from mindcraft_jax.lab.teams.record import MISSING
from mindcraft_jax.reports.corpus.agreement import answer_pairs
from mindcraft_jax.tasks import statistics
from mindcraft_jax.tasks.statistics import GameTallies, Interval, Metric


@dataclass(frozen=True)
class Measure:
    """One figure of a team.

    Attributes:
        title: What tables call it.
        tally: Gives a deal's counts, or None if the deal says nothing about this figure.
        metric: Scores sums of tallies, several at once.
    """

    title: str
    tally: Callable[[DealResult], np.ndarray | None]
    metric: Metric

    def tallies(self, deals: Iterable[DealResult]) -> GameTallies:
        """Returns the tallies of those `deals` that have one."""
        return np.array([[tally] for deal in deals if (tally := self.tally(deal)) is not None], float)

    def score(self, deals: Iterable[DealResult]) -> float | None:
        """Returns the figure over `deals`, or None if none of them has a tally."""
        tallies = self.tallies(deals)
        return float(self.metric(tallies.sum(0))[0]) if len(tallies) else None

    def interval(self, deals: Iterable[DealResult]) -> Interval | None:
        """Returns the figure's interval over `deals`, if there are enough of them and they vary."""
        return unless_empty(statistics.game_interval(self.tallies(deals), self.metric))


def unless_empty(interval: Interval | None) -> Interval | None:
    """Drops an interval of no width. Deals that all came out alike do not prove that others would."""
    return interval if interval and not np.isclose(*interval) else None


def _mean_of(title: str, value: Callable[[DealResult], float | None]) -> Measure:
    def tally(deal: DealResult) -> np.ndarray | None:
        return None if (found := value(deal)) is None else np.array([found, 1])

    return Measure(title, tally, lambda totals: totals[:, 0] / totals[:, 1])


def _reached_goal(deal: DealResult) -> bool | None:
    return None if deal.ending in (None, MISSING) else deal.ending == FINISHED


def _seconds_to_goal(deal: DealResult) -> int | None:
    return deal.recording.goal_second if deal.recording and deal.ending == FINISHED else None


GOAL = _mean_of("Goal reached", _reached_goal)
SECONDS = _mean_of("Seconds to the goal", _seconds_to_goal)
LINES = _mean_of("Lines", lambda deal: len(deal.game.utterances) if deal.game else None)


@dataclass(frozen=True)
class BeliefQuestion:
    """One kind of question about the partner, and what its answers are judged by.

    Attributes:
        kind: `status`, `knowledge` or `task`.
        player: Whose answers are judged by the truth file. With None, both players' answers are judged by
            what the partner said of themselves.
    """

    kind: str
    player: int | None

    def answers(self, deal: DealResult) -> list[Judged]:
        """Returns the answers that were given in `deal`, each with the right ones."""
        if self.player:
            return judged_answers(deal.recording, self.player, self.kind) if deal.recording else []
        pairs = answer_pairs(deal.game, self.kind) if deal.game else []
        return [Judged(pair.about_other, [pair.about_self]) for pair in pairs]

    @property
    def above_chance(self) -> Measure:
        """The share of right answers, less the share if the same answers were shuffled over the questions.

        A stalled game repeats one easy answer, which raises both shares alike. Always giving one answer
        scores 0, whatever happens in the game.
        """
        whose = f"Player {self.player} right" if self.player else "Agreement"
        return Measure(f"{whose} above chance: {self.kind}", self._tally, _above_chance)

    def _tally(self, deal: DealResult) -> Float[np.ndarray, "3 answer"] | None:
        """Counts how often each answer was given, was right, and was both."""
        count = partial(_count_each, ANSWERS[self.kind])
        judged = self.answers(deal)
        given, right = [one.given for one in judged], [answer for one in judged for answer in one.right]
        both = [one.given for one in judged if one.given in one.right]
        return np.array([count(given), count(right), count(both)]) if judged else None


def _count_each(choices: Sequence[str], answers: list[str]) -> list[int]:
    return [answers.count(choice) for choice in choices]


def _above_chance(totals: Float[np.ndarray, "batch 3 answer"]) -> Float[np.ndarray, " batch"]:
    given, right, both = np.moveaxis(totals, 1, 0)
    count = given.sum(-1)
    return (both.sum(-1) * count - (given * right).sum(-1)) / count**2


AGAINST_TRUTH = [BeliefQuestion(kind, player) for player in PLAYERS for kind in KINDS]
AGAINST_PARTNER = [BeliefQuestion(kind, None) for kind in KINDS]
