"""Numeric spaces for stock trainers: one flat vector to observe, and three small numbers to act with."""

from typing import Any

import numpy as np
from gymnasium import spaces

from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.lab.sim.actions import Action
from mindcraft_jax.lab.sim.chat import Topic, parse_line
from mindcraft_jax.lab.sim.observation import Observation, in_words, mines_of
from mindcraft_jax.lab.sim.room import BENCH, DEPTH, FACINGS, MINE_SITES, WIDTH, Move, target

SILENT, ASK, TELL, REQUEST = range(4)
_MOVES = tuple(Move)
_FLAGS = ("exists", "mined", "unknown", "liftable", "held", "partner holds", "faced", "asked", "requested")
_MANY_WORDS = 100


class SymbolSeat:
    """One agent's spaces. It remembers the chat, so that a policy without memory can use what it was told.

    Args:
        rows: The most materials that a plan can have. A material goes by its row in the agent's plan.
    """

    def __init__(self, rows: int) -> None:
        self._rows, self._columns = rows, len(_FLAGS) + 2 * rows + len(MINE_SITES) + 2 * len(BENCH)
        size = rows * self._columns + WIDTH + DEPTH + len(FACINGS) + len(BENCH) + 3
        self.observation_space = spaces.Box(0, 1, (size,), np.float32)
        self.action_space = spaces.MultiDiscrete([len(_MOVES), REQUEST + 1, rows])

    def reset(self, first: Observation) -> None:
        """Begins a game, with the seat's `first` observation."""
        self._materials = [node.material for node in first.plan]
        self._recipes = {node.material: node.ingredients for node in first.plan if node.ingredients}
        self._hidden = [node.material for node in first.plan if node.hidden]
        self._asked: set[str] = set()
        self._requested: str | None = None

    def encode(self, seen: Observation) -> np.ndarray:
        """Encodes what the agent has `seen`. `docs/reference/simulator.md` gives the vector's layout."""
        if seen.heard:
            self._hear(seen.heard)
        table, row_of = np.zeros((self._rows, self._columns), np.float32), self._materials.index
        flags, lower, upper, sites, bench = np.split(
            table, np.cumsum([len(_FLAGS), self._rows, self._rows, len(MINE_SITES)]), axis=1
        )
        ahead, tops = target(seen.me.pose), {}
        for site, (cell, node) in enumerate(mines_of(seen.plan).items()):
            sites[row_of(node.material), site], tops[cell] = 1, node.material
        for slot, blocks in enumerate(seen.bench):
            for level, block in enumerate(blocks or ()):
                bench[row_of(block), level * len(BENCH) + slot], tops[BENCH[slot]] = 1, block
        for product, (under, over) in self._recipes.items():
            lower[row_of(product), row_of(under)] = upper[row_of(product), row_of(over)] = 1
        places = (seen.me.holding, seen.partner and seen.partner.holding, ahead and tops.get(ahead))
        for row, node in enumerate(seen.plan):
            name, mined = node.material, node.mine is not None
            facts = (True, mined, not mined and name not in self._recipes, node.tool in seen.tools)
            flags[row] = (
                *facts,
                *(name == one for one in places),
                name in self._asked,
                name == self._requested,
            )
        x, y, facing = seen.me.pose
        pose = (np.arange(WIDTH) == x, np.arange(DEPTH) == y, [one == facing for one in FACINGS])
        words = 1 if seen.words_left is None else min(seen.words_left / _MANY_WORDS, 1)
        rest = [*(blocks is not None for blocks in seen.bench), ahead in BENCH, bool(seen.partner), words]
        return np.concatenate([table.ravel(), *pose, rest], dtype=np.float32)

    def decode(self, agent: str, action: Any) -> Action:
        """Returns the move and line that `agent` means by `action`. Nobody can tell a recipe they lack."""
        if isinstance(action, Action):
            return action
        if not isinstance(action, np.ndarray | list | tuple) or np.asarray(action) not in self.action_space:
            raise MindCraftError(
                "An action is three whole numbers from 0, for a move, a kind of line and a row, below "
                f"{self.action_space.nvec.tolist()}, but that of {agent} is {action!r}."
            )
        move, kind, row = map(int, action)
        material = self._materials[row] if row < len(self._materials) else None
        if material and kind == TELL and material in self._recipes:
            self._asked.discard(material)
            line = "{0} is {2} on {1}".format(*map(in_words, (material, *self._recipes[material])))
            return Action(_MOVES[move], line)
        phrase = {ASK: "how do I make {}?", REQUEST: "bring {}"}.get(kind)
        return Action(_MOVES[move], phrase.format(in_words(material)) if material and phrase else None)

    def _hear(self, line: str) -> None:
        """Remembers what a chat line says. Lines travel as text, so that a script can take the other seat."""
        message = parse_line(line)
        if not message or not set(message.materials) <= set(self._materials):
            return
        match message:
            case (Topic.RECIPE | Topic.INGREDIENTS, (product, lower, upper)) if product in self._hidden:
                self._recipes[product] = (lower, upper)
            case (Topic.ASK_RECIPE, (material,)):
                self._asked.add(material)
            case (Topic.FETCH | Topic.STACK, (*_, material)):
                self._requested = material
