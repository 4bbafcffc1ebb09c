"""The world behind PettingZoo's parallel API."""

from functools import partial
from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.game.frames import Picture
from mindcraft_jax.game.types import PLAYERS
from mindcraft_jax.lab.sim.actions import Action
from mindcraft_jax.lab.sim.cameras import first_person, third_person
from mindcraft_jax.lab.sim.observation import in_words
from mindcraft_jax.lab.sim.plans import check_generator, most_materials, random_deal
from mindcraft_jax.lab.sim.progress import progress
from mindcraft_jax.lab.sim.symbols import SymbolSeat
from mindcraft_jax.lab.sim.text_spaces import TextSeat
from mindcraft_jax.lab.sim.world import TalkBudget, World, budget_by_seat

_SEATS = {f"player_{player}": player for player in PLAYERS}
_RENDER_MODES = ("human", "ansi", "rgb_array")


class MindCraftEnv(ParallelEnv):
    """The game in steps of a second. Both agents get the same rewards, which add up to 1 at the goal."""

    metadata: ClassVar = {
        "name": "mindcraft_v0",
        "render_modes": list(_RENDER_MODES),
        "render_fps": 1,
        "is_parallelizable": True,
    }

    def __init__(
        self,
        *,
        plans: str = "authors",
        complexity: tuple[int, int] | None = None,
        disparate_knowledge: bool = True,
        disparate_skills: bool = True,
        gaps: tuple[int, int] | None = None,
        talk_budget: TalkBudget = None,
        chat: str = "text",
        reward: str = "goal",
        max_cycles: int = 30 * 60,
        render_mode: str | None = None,
    ) -> None:
        check_generator(plans, complexity, gaps)
        budget_by_seat(talk_budget)
        if chat not in ("text", "symbols"):
            raise MindCraftError(f"The chat is 'text' or 'symbols', not {chat!r}.")
        if reward not in ("goal", "progress"):
            raise MindCraftError(f"The reward is 'goal' or 'progress', not {reward!r}.")
        if render_mode not in (None, *_RENDER_MODES):
            raise MindCraftError(f"The render mode is 'human', 'ansi' or 'rgb_array', not {render_mode!r}.")
        self._deal = partial(
            random_deal,
            plans=plans,
            complexity=complexity,
            disparate_knowledge=disparate_knowledge,
            disparate_skills=disparate_skills,
            gaps=gaps,
        )
        self.max_cycles, self.render_mode = max_cycles, render_mode
        self.possible_agents: list[str] = list(_SEATS)
        self.agents: list[str] = []
        rows = most_materials(plans, complexity)
        self._seats = {agent: SymbolSeat(rows) if chat == "symbols" else TextSeat() for agent in _SEATS}
        self.observation_spaces = {agent: seat.observation_space for agent, seat in self._seats.items()}
        self.action_spaces = {agent: seat.action_space for agent, seat in self._seats.items()}
        self._talk_budget, self._rewards_progress, self._earned = talk_budget, reward == "progress", 0.0
        self._seeds = np.random.default_rng()
        self._world: World | None = None

    @property
    def world(self) -> World:
        """The true state, which no agent is shown."""
        if self._world is None:
            raise MindCraftError("There is no game yet. Call reset() first.")
        return self._world

    def observation_space(self, agent: str) -> spaces.Space:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: dict | None = None) -> tuple[dict, dict]:
        if seed is not None:
            self._seeds = np.random.default_rng(seed)
        deal = self._deal(int(self._seeds.integers(2**63))).by_name()
        self._world = World(*deal, talk_budget=self._talk_budget)
        self.agents, self._earned = list(_SEATS), 0.0
        for agent, player in _SEATS.items():
            self._seats[agent].reset(self._world.observe(player))
        return self._observe()

    def step(self, actions: dict[str, Any]) -> tuple[dict, dict, dict, dict, dict]:
        """Plays one second. An action is an `Action` or a point of the space. An agent with none waits."""
        if not self.agents:
            raise MindCraftError("No game is in progress. Call reset() first.")
        if unknown := [agent for agent in actions if agent not in _SEATS]:
            raise MindCraftError(f"The agents are 'player_1' and 'player_2', not {unknown[0]!r}.")
        self.world.step(
            *(seat.decode(agent, actions.get(agent, Action())) for agent, seat in self._seats.items())
        )
        won, before = self.world.finished, self._earned
        self._earned = progress(self.world.plan, self.world.state) if self._rewards_progress else float(won)
        out_of_time = not won and self.world.second >= self.max_cycles
        if won or out_of_time:
            self.agents = []
        if self.render_mode == "human":
            self.render()
        observations, infos = self._observe()
        rewards, terminations, truncations = (
            dict.fromkeys(_SEATS, value) for value in (self._earned - before, won, out_of_time)
        )
        return observations, rewards, terminations, truncations, infos

    def render(self) -> Picture | str | None:
        """Draws the game. In `rgb_array`, the room from above lies between the two players' views."""
        first, second = (self.world.observe(player) for player in PLAYERS)
        if self.render_mode == "rgb_array":
            above = third_person(self.world.plan, self.world.state)
            return np.hstack([first_person(first), above, first_person(second)])
        bench = " | ".join(" under ".join(map(in_words, stack)) or "-" for stack in self.world.state.bench)
        lines = [f"second {self.world.second}, bench: {bench}"]
        for seen, partner in ((first, second), (second, first)):
            (x, y, facing), holding = seen.me
            said = f", says {partner.heard!r}" if partner.heard else ""
            held = in_words(holding or "nothing")
            lines.append(f"player {seen.player} at ({x}, {y}) facing {facing}, holds {held}{said}")
        if self.render_mode == "human":
            print(*lines, sep="\n")
        return "\n".join(lines) if self.render_mode == "ansi" else None

    def _observe(self) -> tuple[dict, dict]:
        seen = {agent: self.world.observe(player) for agent, player in _SEATS.items()}
        observations = {agent: self._seats[agent].encode(own) for agent, own in seen.items()}
        return observations, {agent: {"seen": own} for agent, own in seen.items()}
