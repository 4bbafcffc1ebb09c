"""The environment's usual spaces: a frame and a plan to observe, and free text to hear and say."""

import string
from typing import Any

import numpy as np
from gymnasium import spaces

from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.game.types import FRAME_SHAPE
from mindcraft_jax.game.vocabulary import MATERIALS, MINES, TOOLS
from mindcraft_jax.lab.sim.actions import Action
from mindcraft_jax.lab.sim.cameras import first_person
from mindcraft_jax.lab.sim.lines import LONGEST_LINE
from mindcraft_jax.lab.sim.observation import Observation
from mindcraft_jax.lab.sim.room import DEPTH, FACINGS, WIDTH, Move

_MOVES = tuple(Move)
_CHARACTERS = string.ascii_letters + string.digits + string.punctuation + " "
_PLAN_COLUMNS = (MATERIALS, MATERIALS, MATERIALS, MINES, TOOLS)
"""A material, its lower and upper ingredient, its mine and its tool."""
_PLAN_SHAPE = (len(MATERIALS), len(_PLAN_COLUMNS))


class TextSeat:
    """One agent's spaces."""

    def __init__(self) -> None:
        self.observation_space = _observation_space()
        self.action_space = spaces.Dict(move=spaces.Discrete(len(_MOVES)), say=_line())

    def reset(self, first: Observation) -> None:
        """Begins a game. Nothing is remembered, not even the `first` observation."""

    def encode(self, seen: Observation) -> dict[str, Any]:
        """Returns the point of the observation space for what the agent has `seen`."""
        plan = np.zeros(_PLAN_SHAPE, np.int64)
        for row, node in enumerate(seen.plan):
            names = (node.material, *(node.ingredients or (None, None)), node.mine, node.tool)
            plan[row] = list(map(_number, names, _PLAN_COLUMNS))
        (x, y, facing), holding = seen.me
        return {
            "frame": first_person(seen),
            "heard": seen.heard or "",
            "holding": np.int64(_number(holding, MATERIALS)),
            "plan": plan,
            "pose": np.array([x, y, FACINGS.index(facing)], np.int64),
            "tools": np.array([tool in seen.tools for tool in TOOLS], np.int8),
        }

    def decode(self, agent: str, action: Any) -> Action:
        """Returns the move and the line that `agent` means by `action`."""
        if isinstance(action, Action) and action.move in _MOVES:
            action = {"move": _MOVES.index(action.move), "say": action.say or ""}
        if action not in self.action_space:
            raise MindCraftError(
                f"An action has a 'move' from 0 to {len(_MOVES) - 1} and a 'say' of at most {LONGEST_LINE} "
                f"printable ASCII characters, but that of {agent} is {action!r}."
            )
        return Action(_MOVES[action["move"]], action["say"] or None)


def _line() -> spaces.Text:
    return spaces.Text(LONGEST_LINE, min_length=0, charset=_CHARACTERS)


def _observation_space() -> spaces.Dict:
    return spaces.Dict(
        frame=spaces.Box(0, 255, FRAME_SHAPE, np.uint8),
        heard=_line(),
        holding=spaces.Discrete(len(MATERIALS) + 1),
        plan=spaces.MultiDiscrete(np.full(_PLAN_SHAPE, [len(names) + 1 for names in _PLAN_COLUMNS])),
        pose=spaces.MultiDiscrete([WIDTH, DEPTH, len(FACINGS)]),
        tools=spaces.MultiBinary(len(TOOLS)),
    )


def _number(name: str | None, names: tuple[str, ...]) -> int:
    return names.index(name) + 1 if name else 0
