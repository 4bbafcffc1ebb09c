"""One game between a pair, as it is played: its world, its questions and its record."""

from itertools import pairwise

from mindcraft_jax.game.types import Report, Utterance
from mindcraft_jax.game.vocabulary import POPUP_SECONDS
from mindcraft_jax.lab.play.events import (
    Abandoned,
    Answered,
    Erased,
    Event,
    Exported,
    Held,
    Moved,
    Passed,
    Resigned,
    Said,
    Started,
    Ticked,
)
from mindcraft_jax.lab.sim.actions import Action
from mindcraft_jax.lab.sim.mind import Beliefs
from mindcraft_jax.lab.sim.observation import Observation
from mindcraft_jax.lab.sim.player import Answers, report_of
from mindcraft_jax.lab.sim.popups import random_popup
from mindcraft_jax.lab.sim.randomness import StableRandom
from mindcraft_jax.lab.sim.recording import ABANDONED, FINISHED, OUT_OF_TIME, Moment, Recording
from mindcraft_jax.lab.sim.world import World

CLOSING_SECONDS = 5
LONGEST_GAME_SECONDS = 60 * 60
WITHDRAWN = "withdrawn"
MACHINE_SEAT = 2


class Match:
    """One game. Moves take effect at once, and the record keeps the state at the start of each second.

    Args:
        start: The event that begins the game.
        machine: Whether a machine has seat 2.
    """

    def __init__(self, start: Started, machine: bool) -> None:
        self.name, self.people, self.seed = start.name, start.people, start.seed
        self.world = World(*start.deal)
        self.recording = Recording(start.deal)
        self.unanswered: dict[int, Report] = {}
        """The open popup, for each player who has yet to answer it."""
        self.line_keys: dict[tuple[int, str], int] = {}
        """The place in the chat of each line that a page sent, by player and key."""
        self.outcome: str | None = None
        self.held = False
        self.machine_gave_up = self.machine_was_down = False
        self.exports: list[Exported] = []
        self.erased: Erased | None = None
        self.lines_after_popups: list[int] = []
        """The place in the chat of each line that was sent in a popup's second, after the answers."""
        self.prompts: list[Observation | Report] = []
        """All that a machine has been given to act on or to answer. The journal decides what that is."""
        self.open_turn: int | None = None
        """The place in `prompts` of the observation for which no move has come yet."""
        self.open_popup: int | None = None
        self._chance = StableRandom(start.seed)
        self._last_second = LONGEST_GAME_SECONDS
        self._popup_second: int | None = None
        self._machine = machine
        self._unread: list[str] = []
        self._beliefs: Beliefs | None = None
        self._begin_second()

    @property
    def completed(self) -> bool:
        """Whether the game counts towards its players' number of games."""
        return self.erased.completed if self.erased else self.outcome == FINISHED

    @property
    def won(self) -> bool:
        """Whether the game is completed, or is in the closing seconds after its goal."""
        return self.completed if self.outcome else self.world.finished

    def apply(self, event: Event) -> None:
        """Changes the game by one `event`."""
        match event:
            case Moved(player, move):
                self.world.move(player, move)
            case Said(player, text, key):
                self.line_keys[player, key] = len(self.recording.utterances)
                self._add_line(player, text)
            case Answered():
                self._answer(event)
            case Passed(player):
                self._close_popup(player)
            case Ticked():
                self._tick(event)
            case Resigned(outcome):
                self.machine_gave_up = True
                self._end(outcome)
            case Held(paused):
                self.held = paused
            case Abandoned(machine_was_down):
                self.machine_was_down = machine_was_down
                self._end(ABANDONED)
            case Erased():
                self.erased = event
                self._end(WITHDRAWN)

    def popups(self) -> list[tuple[Report, Report]]:
        """Returns player 1's and player 2's answers to each popup that both have answered."""
        reports = self.recording.reports
        return [(first, second) for first, second in pairwise(reports) if first.second == second.second]

    def _tick(self, tick: Ticked) -> None:
        if tick.scripted:
            self.open_turn = None
            if tick.scripted.say:
                self._add_line(MACHINE_SEAT, tick.scripted.say)
        if tick.beliefs:
            self._beliefs = tick.beliefs
            self.recording.truth[-1] = self.recording.truth[-1]._replace(beliefs=(None, tick.beliefs))
        if tick.counts:
            self.recording.counts = ({}, tick.counts)
        self.world.step(Action(), tick.scripted or Action())
        self._begin_second()

    def _add_line(self, player: int, text: str) -> None:
        second, chat = self.world.second, self.recording.utterances
        # A model that answers at a second hears that second's lines, and the players had not seen this one.
        if second == self._popup_second:
            self.lines_after_popups.append(len(chat))
            second += 1
        chat.append(Utterance(second, player, text))
        if self._machine and player != MACHINE_SEAT:
            self._unread.append(text)

    def _answer(self, event: Answered) -> None:
        answers = Answers(event.status, event.knowledge, event.task)
        self.recording.reports.append(report_of(self._close_popup(event.player), answers))
        self.recording.reports.sort(key=lambda report: (report.second, report.player))

    def _close_popup(self, player: int) -> Report:
        if player == MACHINE_SEAT:
            self.open_popup = None
        return self.unanswered.pop(player)

    def _begin_second(self) -> None:
        world, second = self.world, self.world.second
        # A machine stands still while it thinks, and then hears all that was said meanwhile.
        if self._machine and self.open_turn is None and not world.finished:
            heard, self._unread, self.open_turn = "\n".join(self._unread), [], len(self.prompts)
            self.prompts.append(world.observe(MACHINE_SEAT)._replace(heard=heard or None))
        self.recording.truth.append(Moment(world.state, (None, self._beliefs)))
        if world.finished:
            self._last_second = min(self._last_second, second + CLOSING_SECONDS)
        if second >= self._last_second:
            self._end(FINISHED if world.finished else OUT_OF_TIME)
        elif second and second % POPUP_SECONDS == 0 and not world.finished:
            self._open_popup()

    def _open_popup(self) -> None:
        self._popup_second = self.world.second
        chance = self._chance.fork(f"popup {self.world.second}")
        self.unanswered = dict(enumerate(random_popup(self.world.plan, self.world.second, chance), 1))
        if self._machine:
            self.open_popup = len(self.prompts)
            self.prompts.append(self.unanswered[MACHINE_SEAT])

    def _end(self, outcome: str) -> None:
        truth, chat = self.recording.truth, self.recording.utterances
        if truth[-1].state != self.world.state or (chat and chat[-1].second == len(truth)):
            truth.append(truth[-1]._replace(state=self.world.state))
        self.outcome = self.recording.ending = outcome
        self.unanswered, self.prompts, self.open_turn, self.open_popup = {}, [], None, None
