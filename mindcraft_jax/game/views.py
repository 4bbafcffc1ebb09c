"""A game as one player, the observer, sees it under a protocol."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import TypeVar

import numpy as np

from mindcraft_jax.errors import MindCraftError, suggest
from mindcraft_jax.game.pairing import counterpart, reference_pairs, without_repeats
from mindcraft_jax.game.types import PLAYERS, Game, PlanNode, Report, Utterance, Video

PROTOCOLS = ("causal", "paper")

_COLOUR_CODE = re.compile(r"\x1b\[[0-9;]*m")
_Event = TypeVar("_Event")


@dataclass(frozen=True)
class Question:
    """A popup, placed at the partner's report. `own` has no answers if the observer gave none."""

    own: Report
    partner: Report

    @property
    def step(self) -> int:
        return self.partner.second


@dataclass(frozen=True)
class View:
    """A game as one player sees it, with one step for each second.

    Attributes:
        game: The whole game.
        observer: The player whose view it is, 1 or 2.
        utterances: The chat, with normalised text. An utterance's `second` is its step.
        questions: The popups, each with its `step`, and the observer's `own` and the `partner`'s reports.
        video: The observer's first-person video.
        typed: The text of each utterance before it was normalised.
        beliefs: Internal. A row for each question, from the source that the setting `beliefs` names.
    """

    game: Game
    observer: int
    utterances: tuple[Utterance, ...]
    questions: tuple[Question, ...]
    video: Video | None
    typed: tuple[str, ...] = field(default=(), kw_only=True, compare=False)
    beliefs: np.ndarray | None = field(default=None, kw_only=True, compare=False)

    @property
    def steps(self) -> int:
        return self.game.seconds

    @property
    def plan(self) -> tuple[PlanNode, ...]:
        return self.game.plan.of(self.observer) if self.game.plan else ()


@lru_cache(maxsize=2**16)  # a run makes each view several times
def normalise_text(text: str) -> str:
    """Lower-cases text and spaces out its punctuation, as the authors do, leaving the same double spaces."""
    spaced = re.sub(r"([^a-z])", r" \1 ", _COLOUR_CODE.sub("", text).lower())
    return spaced.strip().replace("  ", " ").replace("  ", " ")


def make_view(game: Game, observer: int, protocol: str = "causal") -> View:
    """Returns a game as one player sees it.

    Args:
        game: The game.
        observer: The player, 1 or 2.
        protocol: `causal`, or `paper` to place chat and questions as the authors' code does.
    """
    if protocol not in PROTOCOLS:
        raise MindCraftError(f"Unknown protocol {protocol!r}. {suggest(protocol, PROTOCOLS)}")
    if observer not in PLAYERS:
        raise MindCraftError(f"The observer is player 1 or 2, not {observer!r}.")
    return _paper_view(game, observer) if protocol == "paper" else _causal_view(game, observer)


def _causal_view(game: Game, observer: int) -> View:
    lines = sorted(
        (line for line in game.utterances if line.second < game.seconds), key=lambda line: line.second
    )
    utterances = tuple(
        replace(line, second=max(line.second, 0), text=normalise_text(line.text)) for line in lines
    )
    reports = without_repeats(game.reports)
    questions = tuple(
        Question(counterpart(report, reports) or report.mirrored(), report)
        for report in reports
        if report.player != observer and 0 <= report.second < game.seconds
    )
    video = game.videos.get(f"player{observer}")
    return View(game, observer, utterances, questions, video, typed=tuple(line.text for line in lines))


def _paper_view(game: Game, observer: int) -> View:
    # The reference takes account numbers for player numbers, in chat and in the videos' names.
    lines = _first_of_each_step(game.utterances, lambda line: line.second, game.seconds)
    utterances = tuple(
        replace(line, player=game.accounts[line.player - 1], text=normalise_text(line.text)) for line in lines
    )
    video = game.videos.get(f"player{game.accounts.index(observer) + 1}")
    questions = (
        Question(later, earlier) if earlier.player != observer == later.player else Question(earlier, later)
        for earlier, later in reference_pairs(game.reports)
    )
    return View(
        game,
        observer,
        utterances,
        _first_of_each_step(questions, lambda question: question.step, game.seconds),
        video,
        typed=tuple(line.text for line in lines),
    )


def _first_of_each_step(
    events: Iterable[_Event], step_of: Callable[[_Event], int], steps: int
) -> tuple[_Event, ...]:
    first: dict[int, _Event] = {}
    for event in events:
        first.setdefault(step_of(event), event)
    return tuple(first[step] for step in sorted(first) if 0 <= step < steps)
