"""A series of simulated games. Its settings and an index fix a game."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

from mindcraft_jax.game.types import OUR_WORLD, PLAYERS, Game
from mindcraft_jax.lab.sim.agents.specs import MakePlayer
from mindcraft_jax.lab.sim.plans import USUAL_COMPLEXITY, Deal, check_generator, random_deal
from mindcraft_jax.lab.sim.playing import LONGEST_GAME_SECONDS, play_game
from mindcraft_jax.lab.sim.randomness import StableRandom
from mindcraft_jax.lab.sim.recording import Recording
from mindcraft_jax.lab.sim.scripted import ScriptedPlayer
from mindcraft_jax.lab.sim.team import Team
from mindcraft_jax.lab.sim.world import TalkBudget, World, budget_by_seat
from mindcraft_jax.lab.teams.record import MISSING, TeamRecord, describe_conditions

# By the game's index. In the other five games of each eight, both are disparate.
_SHARED_KNOWLEDGE, _SHARED_SKILLS = (1, 5), (1, 3)


@dataclass(frozen=True)
class Series:
    """The settings of a series of games. `simulate` describes the fields."""

    seed: int
    plans: str
    complexity: tuple[int, int] | None
    team: Team
    gaps: tuple[int, int] | None = None
    talk_budget: TalkBudget = None

    def __post_init__(self) -> None:
        check_generator(self.plans, self.complexity, self.gaps)
        budget_by_seat(self.talk_budget)

    @cached_property
    def is_default(self) -> bool:
        """Whether two scripts play by the usual rules. Those games must never change."""
        return self.team.scripted and self.gaps is None and self.talk_budget is None

    def name(self, index: int) -> str:
        """Returns a game's name. It includes the team, so that two teams' games can share a dataset."""
        return self._deal_seed(index).replace("_", f"_{self._tag}", 1)

    def new_record(self, games: int) -> TeamRecord:
        """Returns the record of the first so many `games`, before any has been played."""
        conditions = describe_conditions(
            ["script that imitates people"] * 2 if self.team.scripted else self.team.played_by,
            self.team.models,
            plans=self.plans,
            complexity=self.complexity,
            configurations="5 of 8 fully disparate",
            time_limit=LONGEST_GAME_SECONDS,
            gaps=self.gaps,
            talk_budget=self.talk_budget,
            seed=self.seed,
        )
        endings = dict.fromkeys(map(self.name, range(games)), MISSING)
        return TeamRecord(self.team.played_by, conditions, endings)

    def play(self, index: int, makers: Sequence[MakePlayer] = ()) -> Recording:
        """Plays the game at `index`. `makers` are the team's, from `Team.seated`; two scripts need none."""
        seed = self._deal_seed(index)
        deal, popups = self._deal(index), StableRandom(f"{seed}/popups")
        world, recording = World(*deal, talk_budget=self.talk_budget), Recording(deal)
        if self.team.scripted:
            makers = [partial(ScriptedPlayer, remakes=self.plans == "authors")] * len(PLAYERS)
        players = [make(world.observe(seat), seed) for seat, make in zip(PLAYERS, makers, strict=True)]
        for player in players:
            if self.is_default and isinstance(player, ScriptedPlayer):
                player.slips = popups  # In those games, the questions and all slips share one stream.
        ending = play_game(world, players, recording, popups)
        recording.ending = None if self.is_default else ending
        recording.counts = tuple(player.counts() for player in players)
        recording.talk_budget = budget_by_seat(self.talk_budget)
        return recording

    def game(self, index: int, recording: Recording, *, video: bool) -> Game:
        """Makes the game at `index` from its `recording`, with frames if `video`."""
        game = replace(recording.game(self.name(index), video=video), simulated=True)
        return game if self.is_default else replace(game, played_by=self.team.played_by, played_in=OUR_WORLD)

    @cached_property
    def _tag(self) -> str:
        identity = json.dumps(
            [self.team.identity(), self.gaps, budget_by_seat(self.talk_budget)], sort_keys=True
        )
        return "" if self.is_default else f"team{hashlib.sha256(identity.encode()).hexdigest()[:8]}_"

    def _deal_seed(self, index: int) -> str:
        low, high = self.complexity or USUAL_COMPLEXITY
        generator = f"authors{low}to{high}_" if self.plans == "authors" else ""
        return f"simulated_{generator}seed{self.seed}_{index:06d}"

    def _deal(self, index: int) -> Deal:
        deal = random_deal(
            f"{self._deal_seed(index)}/plan",
            self.plans,
            self.complexity,
            disparate_knowledge=index % 8 not in _SHARED_KNOWLEDGE,
            disparate_skills=index % 8 not in _SHARED_SKILLS,
            gaps=self.gaps,
        )
        return deal if self.is_default else deal.by_name()
