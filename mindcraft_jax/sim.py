"""The MindCraft game as a simulator: plans, a world, players, cameras and an agents' environment."""

from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.lab.sim.actions import Action, Decision, Discard, Fetch, Look, Say, Stack, Wait
from mindcraft_jax.lab.sim.agents.partner import ScriptedPartner
from mindcraft_jax.lab.sim.cameras import first_person
from mindcraft_jax.lab.sim.observation import Observation
from mindcraft_jax.lab.sim.plans import random_deal, random_plan
from mindcraft_jax.lab.sim.player import Answers, GaveUp, Player
from mindcraft_jax.lab.sim.room import Move
from mindcraft_jax.lab.sim.scripted import ScriptedPlayer
from mindcraft_jax.lab.sim.world import World

if TYPE_CHECKING:
    from mindcraft_jax.lab.sim.environment import MindCraftEnv

__all__ = [
    "Action",
    "Answers",
    "Decision",
    "Discard",
    "Fetch",
    "GaveUp",
    "Look",
    "Move",
    "Observation",
    "Player",
    "Say",
    "ScriptedPartner",
    "ScriptedPlayer",
    "Stack",
    "Wait",
    "World",
    "first_person",
    "parallel_env",
    "random_deal",
    "random_plan",
]


def parallel_env(**settings: Any) -> "MindCraftEnv":
    """Creates the game as a PettingZoo parallel environment. See `docs/reference/simulator.md`.

    Args:
        **settings: `plans`, `complexity`, `disparate_knowledge`, `disparate_skills`, `gaps`, `talk_budget`,
            `chat`, `reward`, `max_cycles` and `render_mode`.
    """
    if not find_spec("pettingzoo"):
        raise MindCraftError("parallel_env needs PettingZoo. Install mindcraft-jax with its `agents` extra.")
    from mindcraft_jax.lab.sim.environment import MindCraftEnv

    return MindCraftEnv(**settings)
