"""A machine in seat 2 of a live game. It thinks in a thread of its own, so that nobody waits for it."""

import logging
import queue
import threading
import time
from collections.abc import Callable

from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.game.types import Report
from mindcraft_jax.lab.llm.client import Client
from mindcraft_jax.lab.play.events import Answered, Passed, Resigned, Ticked
from mindcraft_jax.lab.play.match import MACHINE_SEAT, Match
from mindcraft_jax.lab.play.study import Study
from mindcraft_jax.lab.sim.actions import check_decision
from mindcraft_jax.lab.sim.agents.language_model import LanguageModelPlayer
from mindcraft_jax.lab.sim.agents.model_server import ModelServer
from mindcraft_jax.lab.sim.agents.specs import class_of, model_of
from mindcraft_jax.lab.sim.executor import ActionExecutor
from mindcraft_jax.lab.sim.lines import chat_line
from mindcraft_jax.lab.sim.observation import Observation
from mindcraft_jax.lab.sim.player import GaveUp, Player, report_of

RETRY_SECONDS = 10.0
THINKING_SECONDS, STUCK_SECONDS = 2.0, 30.0
_BAD_REPLIES_IN_A_ROW = 8
_RETRIES, _TIMEOUT = 1, 180.0
"""Far less patient than `simulate`, since a person is waiting."""

_log = logging.getLogger(__name__)


class Machine:
    """Plays seat 2 of `match`, by giving a new player each of the match's prompts in turn.

    After a restart or a failure, the player thus replays the game so far and reaches the same state. A
    model's replies are cached, so that costs no requests.

    Args:
        make: Creates the player from its first observation.
        match: The game.
    """

    def __init__(self, make: Callable[[Observation], Player], match: Match) -> None:
        self.match, self._make, self._errands = match, make, ActionExecutor()
        self._player: Player | None = None
        self._responses: list[Ticked | Answered | Passed] = []
        self._reported = Ticked()
        self._good_replies = self._earlier_bad_replies = 0
        self.resigned: Resigned | None = None

    def respond(self, prompt: Observation | Report) -> None:
        """Has the player respond to the match's next `prompt`. This may take long."""
        try:
            self._responses.append(self._answer(prompt) if isinstance(prompt, Report) else self._act(prompt))
            self._check_replies()
        except GaveUp as reason:
            _log.warning("The machine gave up %s, so its partner is released: %s", self.match.name, reason)
            self.resigned = Resigned(reason.ending)

    @property
    def tick(self) -> Ticked:
        """The next second, with the machine's move if it has decided on one."""
        response = self._response(self.match.open_turn)
        return response if isinstance(response, Ticked) else Ticked()

    @property
    def next_event(self) -> Answered | Passed | Resigned | None:
        """Its response to the open popup, once it has one, or else that it has given up."""
        response = self._response(self.match.open_popup)
        if isinstance(response, Answered | Passed):
            return response
        return None if self.match.world.finished else self.resigned

    def _response(self, number: int | None) -> Ticked | Answered | Passed | None:
        return self._responses[number] if number is not None and number < len(self._responses) else None

    def _check_replies(self) -> None:
        """Gives the game up if a model has long sent nothing usable, so that nobody is kept at it."""
        counts = self._player.counts() if self._player else {}
        bad = counts.get("bad_replies", 0)
        if (good := counts.get("requests", 0) - bad) > self._good_replies:
            self._good_replies, self._earlier_bad_replies = good, bad
        if bad - self._earlier_bad_replies >= _BAD_REPLIES_IN_A_ROW:
            raise GaveUp(
                f"Its last {_BAD_REPLIES_IN_A_ROW} replies could not be used. `mindcraft simulate` with the "
                "same model and options shows why."
            )

    def _act(self, seen: Observation) -> Ticked:
        errands, player = self._errands, self._player or self._make(seen)
        self._player = player
        errands.see(lambda: seen)
        decision = player.act(seen._replace(doing=errands.doing, failure=errands.failure))
        check_decision(decision)
        action = errands.step(decision, lambda: seen)
        reported, self._reported = self._reported, Ticked(None, player.beliefs(), player.counts())
        return Ticked(
            action._replace(say=chat_line(action.say or "") or None),
            self._reported.beliefs if self._reported.beliefs != reported.beliefs else None,
            self._reported.counts if self._reported.counts != reported.counts else None,
        )

    def _answer(self, popup: Report) -> Answered | Passed:
        assert self._player
        if (answers := self._player.answer(popup)) is None:
            return Passed(MACHINE_SEAT)
        report_of(popup, answers)
        return Answered(MACHINE_SEAT, *answers)


class MachineSeat:
    """Keeps a machine at work on one pair's live game, and starts it afresh after a failure."""

    def __init__(self, study: Study) -> None:
        self.error: str | None = None
        """Why the machine has stopped, until it has caught up with the game again."""
        self._study = study
        self._worker: _Worker | None = None

    @property
    def machine(self) -> Machine | None:
        """The machine that is at work, if there is one."""
        return self._worker.machine if self._worker else None

    @property
    def is_thinking(self) -> bool:
        """Whether the machine has been busy for long enough that its partner would wonder."""
        return self._has_been_busy(THINKING_SECONDS)

    @property
    def is_stuck(self) -> bool:
        """Whether it has been busy for long enough that its partner may fairly give up."""
        return self._has_been_busy(STUCK_SECONDS)

    def follow(self, match: Match | None, person_present: bool) -> None:
        """Passes the new prompts of `match` to the machine, and cancels its work on any other game."""
        if worker := self._worker:
            if worker.machine.match is not match:
                worker.cancel()
                self._worker = self.error = None
            elif worker.error:
                if not self.error:
                    traceback = None if isinstance(worker.error, MindCraftError) else worker.error
                    _log.warning("Paused until the partner works again: %s", worker.error, exc_info=traceback)
                self.error = str(worker.error) or repr(worker.error)
                if person_present and time.monotonic() > worker.failed_at + RETRY_SECONDS:
                    self._worker = None
            elif worker.caught_up:
                self.error = None
        if match and person_present and not self._worker:
            self._worker = _Worker(self._study, match)
        if self._worker:
            self._worker.send_new_prompts()

    def _has_been_busy(self, seconds: float) -> bool:
        since = self._worker.busy_since if self._worker else None
        return since is not None and time.monotonic() > since + seconds


class _Worker:
    """The thread in which one `Machine` plays `match`, until it fails or is cancelled."""

    def __init__(self, study: Study, match: Match) -> None:
        self.machine = Machine(self._make_player, match)
        self.error: Exception | None = None
        self.failed_at = 0.0
        self.busy_since: float | None = None
        self._study, self._sent, self._answered = study, 0, 0
        self._inbox: queue.SimpleQueue[Observation | Report | None] = queue.SimpleQueue()
        self._client: Client | None = None
        self._cancelled = False
        # A daemon, since Python would wait for a request even after Ctrl-C.
        threading.Thread(target=self._run, name="machine", daemon=True).start()

    @property
    def caught_up(self) -> bool:
        return self._answered == self._sent or bool(self.machine.resigned)

    def send_new_prompts(self) -> None:
        for prompt in self.machine.match.prompts[self._sent :]:
            self._sent += 1
            self._inbox.put(prompt)

    def cancel(self) -> None:
        """Stops the work. A model is sent no further request, and a reply that is on its way is dropped."""
        self._cancelled = True
        self._inbox.put(None)
        if self._client:
            self._client.close()

    def _make_player(self, first: Observation) -> Player:
        settings, match = self._study.settings, self.machine.match
        if not (model := model_of(settings.partner)):
            return class_of(settings.partner)(first, match.seed)
        assert settings.model
        self._client = Client(model.endpoint, retries=_RETRIES, timeout=_TIMEOUT)
        if self._cancelled:  # `cancel` came while there was no client to close.
            self._client.close()
        folder = self._study.replies_folder / match.name
        # A pause would not mend an unusable reply or a refused prompt, so `Machine` counts them instead.
        server = ModelServer(self._client, model.name, settings.model, folder, keep_going=True)
        return LanguageModelPlayer(first, server)

    def _run(self) -> None:
        try:
            while not self.machine.resigned and (prompt := self._inbox.get()) and not self._cancelled:
                self.busy_since = time.monotonic()
                self.machine.respond(prompt)
                self.busy_since, self._answered = None, self._answered + 1
        except Exception as error:  # A player is a program, which may fail in any way.
            self.busy_since, self.failed_at, self.error = None, time.monotonic(), error
        finally:
            self.cancel()
