"""A pair's games, as their journal has them."""

import secrets

from mindcraft_jax.lab.play.events import Event, Exported, Started
from mindcraft_jax.lab.play.match import Match
from mindcraft_jax.lab.play.settings import Settings
from mindcraft_jax.lab.sim.plans import random_deal

CONFIGURATIONS = ((True, True), (False, False), (True, False), (False, True))
"""Whether knowledge and skills are disparate. Each pair starts one further on than the pair before."""


class Pair:
    """The games of one pair of seats. Only `apply` changes them.

    Args:
        number: The pair's number, from 1.
        settings: The study's settings.
    """

    def __init__(self, number: int, settings: Settings) -> None:
        self.number, self.settings = number, settings
        self.matches: list[Match] = []

    @property
    def live(self) -> Match | None:
        """The game in progress, if there is one."""
        return self.matches[-1] if self.matches and not self.matches[-1].outcome else None

    @property
    def games_finished(self) -> int:
        """How many games count towards the study's number."""
        return sum(match.completed for match in self.matches)

    @property
    def done(self) -> bool:
        """Whether the pair has no more to play."""
        return not self.live and self.games_finished >= self.settings.games

    @property
    def machine_gave_up(self) -> bool:
        """Whether the machine gave up the last game. Nobody is asked to play with it again."""
        return bool(self.matches) and self.matches[-1].machine_gave_up

    @property
    def all_won(self) -> bool:
        """Whether the pair is done, or will be after the closing seconds of its live game."""
        return self._has_won_enough and (not self.live or self.live.won)

    @property
    def _has_won_enough(self) -> bool:
        return sum(match.won for match in self.matches) >= self.settings.games

    def has_finished(self, person: int) -> bool:
        """Returns whether the games that are asked for today are won, and `person` has won one of them.

        A further game may still be in progress, if the study has been restarted with fewer games.
        """
        return self._has_won_enough and any(match.won and person in match.people for match in self.matches)

    def apply(self, event: Event) -> None:
        """Changes the games by one `event`."""
        match event:
            case Started():
                self.matches.append(Match(event, machine=self.settings.has_machine))
            case Exported(name):
                {match.name: match for match in self.matches}[name].exports.append(event)
            case _:
                self.matches[-1].apply(event)

    def next_game(self, people: tuple[int, ...]) -> Started:
        """Returns the event that starts a game for `people`. An unfinished game's configuration repeats."""
        settings, attempt = self.settings, len(self.matches) + 1
        knowledge, skills = CONFIGURATIONS[(self.number - 1 + self.games_finished) % len(CONFIGURATIONS)]
        seed = f"{settings.seed}/{self.number}/{attempt}"
        deal = random_deal(
            f"{seed}/plan",
            settings.plans,
            settings.complexity,
            disparate_knowledge=knowledge,
            disparate_skills=skills,
        )
        # The random part keeps games apart when studies are merged.
        name = f"played_pair{self.number:03d}_game{attempt:02d}_{secrets.token_hex(4)}"
        return Started(name, deal.by_name(), seed, people)
