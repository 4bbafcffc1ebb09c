"""The MindCraft game as a simulator: plans, a world, scripted players and cameras."""

from mindcraft_jax.sim.cameras import first_person
from mindcraft_jax.sim.plans import random_plan
from mindcraft_jax.sim.player import ScriptedPlayer
from mindcraft_jax.sim.room import Move
from mindcraft_jax.sim.world import Action, Observation, World

__all__ = ["Action", "Move", "Observation", "ScriptedPlayer", "World", "first_person", "random_plan"]
