"""One game between a pair, as it is played: its world, its questions and its record."""

from collections import deque
from dataclasses import replace

from mindcraft_jax.game.types import Report, Utterance
from mindcraft_jax.game.vocabulary import KINDS, POPUP_SECONDS
from mindcraft_jax.play.events import (
    Abandoned,
    Answered,
    Erased,
    Event,
    Exported,
    Held,
    Moved,
    Said,
    Started,
    Ticked,
)
from mindcraft_jax.sim.chance import Chance
from mindcraft_jax.sim.player import ScriptedPlayer
from mindcraft_jax.sim.popups import answered, random_popup
from mindcraft_jax.sim.recording import Moment, Recording
from mindcraft_jax.sim.world import Action, World

CLOSING_SECONDS = 5
LONGEST_GAME_SECONDS = 60 * 60
FINISHED, ABANDONED, OUT_OF_TIME, WITHDRAWN = "finished", "abandoned", "out of time", "withdrawn"
_SCRIPTED_SEAT = 2
_SCRIPTED_PAUSE_SECONDS = 3.0
"""Far brisker than in `simulate`, since a person is waiting."""


class Match:
    """Moves take effect at once. The record keeps the state at the start of each second.

    Args:
        start: The event that begins the game.
        scripted: Whether a script has seat 2.
    """

    def __init__(self, start: Started, scripted: bool) -> None:
        self.name, self.people = start.name, start.people
        self.world = World(*start.deal)
        self.recording = Recording(start.deal)
        self.unanswered: dict[int, Report] = {}
        """The open popup, for each player who has yet to answer it."""
        self.line_keys: dict[tuple[int, str], int] = {}
        """The place in the chat of each line that a page sent, by player and key."""
        self.outcome: str | None = None
        self.held = False
        self.exports: list[Exported] = []
        self.erased: Erased | None = None
        self.lines_after_popups: list[int] = []
        """The place in the chat of each line that was sent in a popup's second, after the answers."""
        self.next_tick = Ticked()
        self.scripted_answer: Answered | None = None
        self._chance = Chance(start.seed)
        self._last_second = LONGEST_GAME_SECONDS
        self._popup_second: int | None = None
        self._unread: deque[str] = deque()
        self._script = self._scripted_player(start.seed) if scripted else None
        self._begin_second()

    @property
    def completed(self) -> bool:
        """Whether the game counts towards its players' number of games."""
        return self.erased.completed if self.erased else self.outcome == FINISHED

    def apply(self, event: Event) -> None:
        """Changes the game by one `event`."""
        match event:
            case Moved(player, move):
                self.world.move(player, move)
            case Said(player, text, key):
                self.line_keys[player, key] = len(self.recording.utterances)
                self._hear(player, text)
            case Answered():
                self._answer(event)
            case Ticked(scripted):
                if scripted and scripted.say:
                    self._hear(_SCRIPTED_SEAT, scripted.say)
                self.world.step(Action(), scripted or Action())
                self._begin_second()
            case Held(paused):
                self.held = paused
            case Abandoned():
                self._end(ABANDONED)
            case Erased():
                self.erased = event
                self._end(WITHDRAWN)

    def popups(self) -> list[tuple[Report, Report]]:
        """Player 1's and player 2's answers to each popup that both have answered."""
        reports = self.recording.reports
        return list(zip(reports[::2], reports[1::2], strict=False))

    def _scripted_player(self, seed: str) -> ScriptedPlayer:
        script = ScriptedPlayer(self.world.observe(_SCRIPTED_SEAT), seed, remakes=True)
        script.habits = replace(script.habits, pause=_SCRIPTED_PAUSE_SECONDS)
        return script

    def _hear(self, player: int, text: str) -> None:
        second, chat = self.world.second, self.recording.utterances
        # A model that answers at a second hears that second's lines, and the players had not seen this one.
        if second == self._popup_second:
            self.lines_after_popups.append(len(chat))
            second += 1
        chat.append(Utterance(second, player, text))
        if self._script and player != _SCRIPTED_SEAT:
            self._unread.append(text)

    def _answer(self, event: Answered) -> None:
        popup = self.unanswered.pop(event.player)
        beliefs = {kind: replace(popup.belief(kind), answer=getattr(event, kind)) for kind in KINDS}
        self.recording.reports.append(Report(popup.second, popup.player, **beliefs))
        self.recording.reports.sort(key=lambda report: (report.second, report.player))
        if event.player == _SCRIPTED_SEAT:
            self.scripted_answer = None

    def _begin_second(self) -> None:
        world, script, second = self.world, self._script, self.world.second
        if script:
            heard = self._unread.popleft() if self._unread else None
            self.next_tick = Ticked(script.act(world.observe(_SCRIPTED_SEAT)._replace(heard=heard)))
        self.recording.truth.append(Moment(world.state, (None, script.mind.beliefs() if script else None)))
        if world.finished:
            self._last_second = min(self._last_second, second + CLOSING_SECONDS)
        if second >= self._last_second:
            self._end(FINISHED if world.finished else OUT_OF_TIME)
        elif second and second % POPUP_SECONDS == 0 and not world.finished:
            self._ask()

    def _ask(self) -> None:
        self._popup_second = self.world.second
        chance = self._chance.fork(f"popup {self.world.second}")
        self.unanswered = dict(enumerate(random_popup(self.world.plan, self.world.second, chance), 1))
        if script := self._script:
            report = answered(self.unanswered[_SCRIPTED_SEAT], script.mind, script.habits, chance)
            self.scripted_answer = Answered(
                _SCRIPTED_SEAT, *(str(report.belief(kind).answer) for kind in KINDS)
            )

    def _end(self, outcome: str) -> None:
        truth, chat = self.recording.truth, self.recording.utterances
        if truth[-1].state != self.world.state or (chat and chat[-1].second == len(truth)):
            truth.append(truth[-1]._replace(state=self.world.state))
        self.outcome = outcome
        self.unanswered, self.scripted_answer = {}, None
