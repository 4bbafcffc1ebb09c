"""What a player can decide: one second's move, or a whole action that takes several."""

from dataclasses import dataclass
from typing import NamedTuple

from mindcraft_jax.errors import MindCraftError, suggest
from mindcraft_jax.lab.sim.room import Move

_MOVES = frozenset(Move)


class Action(NamedTuple):
    """What a player does in one second.

    Attributes:
        move: The move to make.
        say: A line of chat to send, if any.
    """

    move: Move = Move.WAIT
    say: str | None = None


@dataclass(frozen=True)
class Fetch:
    """Puts `material` on a free slot. It is lifted off a stack of two if it is on one, and else mined."""

    material: str


@dataclass(frozen=True)
class Stack:
    """Puts `material`, from the bench or its mine, on the block `onto`. A wrong pair is parted again."""

    material: str
    onto: str


@dataclass(frozen=True)
class Discard:
    """Throws away `material`, from the hand or the bench."""

    material: str


@dataclass(frozen=True)
class Look:
    """Walks to the place from which the whole bench is in view."""


@dataclass(frozen=True)
class Say:
    """Stands still to type `text`, and then sends it."""

    text: str


@dataclass(frozen=True)
class Wait:
    """Stands still for `seconds`, or until something in view changes on the bench."""

    seconds: int = 20


WholeAction = Fetch | Stack | Discard | Look | Say | Wait
Decision = Action | WholeAction | None
"""None carries on with the whole action that is under way, or waits."""


def check_decision(decision: Decision) -> None:
    """Raises an error if a player's program gave a `decision` that no game could take."""
    match decision:
        case Action(move, str() | None):
            if not isinstance(move, str) or move not in _MOVES:
                raise MindCraftError(f"Unknown move {move!r}. {suggest(str(move), map(str, Move))}")
        case None | Look() | Fetch(str()) | Discard(str()) | Stack(str(), str()) | Say(str()) | Wait(int()):
            pass
        case _:
            raise MindCraftError(
                "A player's step is an Action(move, say) with text or None to say, a whole action such as "
                f"Fetch('RED_WOOL'), or None: {decision!r}."
            )
