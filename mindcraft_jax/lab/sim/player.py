"""What it takes to hold a seat: a player sees, acts and answers popups."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import ClassVar, NamedTuple

from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.game.types import Report
from mindcraft_jax.game.vocabulary import ANSWERS, KINDS
from mindcraft_jax.lab.sim.actions import Decision
from mindcraft_jax.lab.sim.mind import Beliefs
from mindcraft_jax.lab.sim.observation import Observation
from mindcraft_jax.lab.sim.recording import GAVE_UP


class Answers(NamedTuple):
    """One player's answers to a popup.

    Attributes:
        status: `YES`, `MAYBE` or `NO`.
        knowledge: `YES`, `MAYBE` or `NO`.
        task: A material, or `NOT_SURE`.
    """

    status: str
    knowledge: str
    task: str


class GaveUp(Exception):
    """A player raises this to end its game unfinished. The message says why."""

    ending = GAVE_UP
    """How the game is recorded to have ended."""


class Player(ABC):
    """Holds one seat for one game.

    Args:
        first: The seat's first observation, which `act` is then given too.
        seed: The same for both seats, and different for each deal.
    """

    sends_chat_to: ClassVar[str | None] = None
    """Whom the chat reaches outside this machine, if anyone. A volunteer is told before they consent."""

    def __init__(self, first: Observation, seed: int | str = 0) -> None:  # noqa: B027
        pass

    @abstractmethod
    def act(self, seen: Observation) -> Decision:
        """Returns a move, a whole action, or None to carry on. It is called once a second.

        Args:
            seen: What the seat sees and hears in that second.
        """

    def answer(self, popup: Report) -> Answers | None:
        """Returns the answers to a popup, or None to leave it unanswered.

        Args:
            popup: Each of its questions is `about` this player (`self`) or the partner (`other`).
        """
        return None

    def beliefs(self) -> Beliefs | None:
        """Returns what the truth file is to record of this player's mind in this second, if anything."""
        return None

    def counts(self) -> dict[str, int]:
        """Returns figures for the truth file, such as the requests that were sent so far."""
        return {}


def report_of(popup: Report, answers: Answers) -> Report:
    """Fills `popup` with a player's `answers`. Raises an error if the questions do not allow them."""
    if not isinstance(answers, tuple) or len(answers) != len(KINDS):
        raise MindCraftError(f"A player answers with Answers(status, knowledge, task) or None: {answers!r}.")
    beliefs = {}
    for kind, answer in zip(KINDS, answers, strict=True):
        if answer not in ANSWERS[kind]:
            raise MindCraftError(f"A {kind} answer is one of {', '.join(ANSWERS[kind])}, not {answer!r}.")
        beliefs[kind] = replace(popup.belief(kind), answer=answer)
    return Report(popup.second, popup.player, **beliefs)
