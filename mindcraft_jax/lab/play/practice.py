"""A one-recipe game that a volunteer plays alone, with a hint at every move. It is not recorded."""

from typing import NamedTuple

from mindcraft_jax.game.types import Plan, PlanNode
from mindcraft_jax.lab.sim.observation import in_words
from mindcraft_jax.lab.sim.room import BENCH, MINE_SITES, Cell, Move, move_towards, poses_reaching
from mindcraft_jax.lab.sim.world import World

_GOAL, _LOWER, _UPPER, _TOOL = "GREEN_WOOL", "BLUE_WOOL", "YELLOW_WOOL", "IRON_PICKAXE"
_NODES = (
    PlanNode(_GOAL, _TOOL, (_LOWER, _UPPER)),
    PlanNode(_UPPER, _TOOL, mine="BIRCH_PLANKS"),
    PlanNode(_LOWER, _TOOL, mine="OAK_PLANKS"),
)
_SITES = {_UPPER: MINE_SITES[0], _LOWER: MINE_SITES[1]}


class Hint(NamedTuple):
    """What to tell the volunteer."""

    text: str
    move: Move | None
    """The next move on the shortest way. None once the goal is made."""


def practice_world() -> World:
    """Returns a new practice game. The volunteer is player 1, whatever their seat."""
    return World(Plan(_NODES, _NODES, _NODES))


def hint(world: World) -> Hint:
    """Returns the next step from the state of the practice `world`, whatever mistakes led there."""
    (pose, holding), bench = world.state.bodies[0], world.state.bench

    def towards(cells: list[Cell], there: Move, text: str) -> Hint:
        goals = tuple(goal for cell in cells for goal in poses_reaching(cell))
        return Hint(text, there if pose in goals else move_towards(pose, goals))

    def slots_with(*stack: str) -> list[Cell]:
        return [cell for cell, held in zip(BENCH, bench, strict=True) if held == stack]

    lower, upper = in_words(_LOWER), in_words(_UPPER)
    if world.finished:
        return Hint(f"You made {in_words(_GOAL)}. That is all there is to it!", None)
    if holding == _UPPER and slots_with(_LOWER):
        return towards(slots_with(_LOWER), Move.PLACE, f"Step 4 of 4: put it on top of the {lower}.")
    if holding == _LOWER and slots_with() and not slots_with(_LOWER):
        return towards(
            slots_with(), Move.PLACE, "Step 2 of 4: put it on the bench, in the middle of the room."
        )
    if holding:
        return Hint(f"The {lower} goes down first, then the {upper}. Throw this block away.", Move.DISCARD)
    if slots_with(_LOWER):
        return towards(
            [_SITES[_UPPER]], Move.TAKE, f"Step 3 of 4: take {upper} from its mine, at the other wall."
        )
    if not slots_with():
        return towards(list(BENCH), Move.TAKE, "The bench is full. Take a block off it.")
    return towards([_SITES[_LOWER]], Move.TAKE, f"Step 1 of 4: take {lower} from its mine, at a side wall.")
