"""What one seat is shown of the world."""

from typing import NamedTuple

from mindcraft_jax.game.types import PlanNode
from mindcraft_jax.lab.sim.actions import WholeAction
from mindcraft_jax.lab.sim.room import MINE_SITES, Cell, Pose

Blocks = tuple[str, ...]
"""The blocks on one slot of the bench, lowest first."""


class Body(NamedTuple):
    pose: Pose
    holding: str | None = None


class Observation(NamedTuple):
    """What one player can see and hear in one second.

    Attributes:
        second: Seconds since the game's start.
        player: The player, 1 or 2.
        plan: Their own plan.
        tools: The tools that they hold.
        me: Their pose, and the block in their hand.
        partner: The same for the partner, or None when the partner is out of view.
        bench: The blocks on each slot, or None for a slot that is out of view.
        made: What this player's last move mined or combined.
        heard: What the partner said in the last second.
        doing: This player's whole action, for as long as it is under way.
        failure: Why their whole action failed, in the second after it did.
        words_left: How many more words they may send, or None if there is no limit.
    """

    second: int
    player: int
    plan: tuple[PlanNode, ...]
    tools: tuple[str, ...]
    me: Body
    partner: Body | None
    bench: tuple[Blocks | None, ...]
    made: str | None
    heard: str | None
    doing: WholeAction | None = None
    failure: str | None = None
    words_left: int | None = None


def mines_of(nodes: tuple[PlanNode, ...]) -> dict[Cell, PlanNode]:
    """Places the mined `nodes` on the mine sites, in order."""
    return dict(zip(MINE_SITES, (node for node in nodes if node.mine), strict=False))


def in_words(name: str) -> str:
    """Turns `RED_WOOL` into `red wool`."""
    return name.lower().replace("_", " ")
