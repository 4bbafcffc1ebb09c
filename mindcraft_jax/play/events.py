"""All that can happen to a pair. Their games are these events, applied in order."""

from dataclasses import dataclass

from mindcraft_jax.sim.plans import Deal
from mindcraft_jax.sim.room import Move
from mindcraft_jax.sim.world import Action


@dataclass(frozen=True)
class Started:
    """A game begins."""

    name: str
    deal: Deal
    seed: str
    """Of the questions, and of a scripted partner."""
    people: tuple[int, ...]
    """The numbers of the people who play it, in the order of their seats."""


@dataclass(frozen=True)
class Moved:
    """A player makes a move that the rules allow."""

    player: int
    move: Move


@dataclass(frozen=True)
class Said:
    """A line appears in both players' chat."""

    player: int
    text: str
    key: str
    """Made up by the page, so that a line sent again is known."""


@dataclass(frozen=True)
class Answered:
    """A player answers the open popup."""

    player: int
    status: str
    knowledge: str
    task: str


@dataclass(frozen=True)
class Ticked:
    """A second of game time has passed."""

    scripted: Action | None = None
    """What a scripted partner did in it."""


@dataclass(frozen=True)
class Held:
    """The experimenter has paused the game, or let it go on."""

    paused: bool


@dataclass(frozen=True)
class Abandoned:
    """The game ends and is kept out of the dataset, even if its goal has just been made."""


@dataclass(frozen=True)
class Exported:
    """A game's folder has been written."""

    name: str
    at: float
    version: int = 1
    """Of the rules by which it was written. See `export.EXPORT_VERSION`."""


@dataclass(frozen=True)
class Erased:
    """Stands in for all that happened in a game, once one of its players has withdrawn."""

    completed: bool
    """Whether it had been finished. The partner keeps the credit for it."""
    shared_at: float | None
    """When it was first written to `main_logs`, if it ever was."""


Event = Started | Moved | Said | Answered | Ticked | Held | Abandoned | Exported | Erased
