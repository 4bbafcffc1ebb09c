"""All that can happen to a pair. Their games are these events, applied in order."""

from dataclasses import dataclass

from mindcraft_jax.lab.sim.actions import Action
from mindcraft_jax.lab.sim.mind import Beliefs
from mindcraft_jax.lab.sim.plans import Deal
from mindcraft_jax.lab.sim.recording import GAVE_UP
from mindcraft_jax.lab.sim.room import Move


@dataclass(frozen=True)
class Started:
    """A game begins."""

    name: str
    deal: Deal
    seed: str
    """Of the questions, and of a machine in seat 2."""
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
    """What a machine in seat 2 did in it. None if it was still thinking."""
    beliefs: Beliefs | None = None
    """The machine's, if they have changed."""
    counts: dict[str, int] | None = None
    """The machine's figures, if they have changed."""


@dataclass(frozen=True)
class Passed:
    """A machine leaves the open popup unanswered."""

    player: int


@dataclass(frozen=True)
class Resigned:
    """A machine gives the game up, as a model does that has used all its requests."""

    outcome: str = GAVE_UP
    """How the game is recorded to have ended."""


@dataclass(frozen=True)
class Held:
    """The experimenter has paused the game, or let it go on."""

    paused: bool


@dataclass(frozen=True)
class Abandoned:
    """The game ends and is kept out of the dataset, even if its goal has just been made."""

    machine_was_down: bool = False
    """Whether the machine had failed or was stuck. The game is then missing, and not lost."""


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


Event = Started | Moved | Said | Answered | Ticked | Passed | Resigned | Held | Abandoned | Exported | Erased
